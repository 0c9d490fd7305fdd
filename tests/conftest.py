import gc


def pytest_collection_finish():
    """The imported libraries and the collected tests stay to the end, so the garbage collector need not visit them."""
    gc.freeze()
