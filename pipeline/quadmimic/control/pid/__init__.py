"""DSLPID, and the teacher that is made from it."""
