import nbformat
from nbclient import NotebookClient


def test_the_notebooks_run_in_order_on_the_smoke_recipe(root, tmp_path, monkeypatch):
    # One process, so that TensorFlow is imported once; each notebook still starts with no names.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    notebooks = [nbformat.read(path, 4) for path in sorted(root.glob("notebooks/*.ipynb"))]
    assert len(notebooks) == 3
    whole = nbformat.v4.new_notebook(metadata=notebooks[0].metadata)
    for notebook in notebooks:
        whole.cells += [nbformat.v4.new_code_cell("%reset -f"), *notebook.cells]
    NotebookClient(whole, timeout=280, resources={"metadata": {"path": tmp_path}}).execute()
    assert all(notebook.cells[-1].outputs for notebook in notebooks)
    assert len(list(tmp_path.glob("output/architectures/*.h5"))) == 6
