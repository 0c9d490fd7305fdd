import gc
import os

# Dozens of tests start rabbitsim in a new process. Where this is set, each would compile the whole package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_collection_finish():
    """The imported libraries and the collected tests stay to the end, so the garbage collector need not visit them."""
    gc.freeze()
