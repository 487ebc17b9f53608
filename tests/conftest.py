"""Before pytest 7.3, options are known in time only if they are added here, and not a folder further down."""
from selection import pytest_addoption, pytest_collection_modifyitems  # noqa: F401
