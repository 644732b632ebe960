import nbformat
from nbclient import NotebookClient


def test_the_notebooks_run_in_order_on_the_smoke_recipe(root, tmp_path):
    paths = sorted(root.glob("notebooks/*.ipynb"))
    assert len(paths) == 3
    for path in paths:
        notebook = NotebookClient(
            nbformat.read(path, 4), timeout=280, resources={"metadata": {"path": tmp_path}}
        ).execute()
        assert notebook.cells[-1].outputs
    assert len(list(tmp_path.glob("output/architectures/*.h5"))) == 6
