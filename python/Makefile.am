# The Python package. pip installs it, not make.
EXTRA_DIST += \
    python/LICENSE python/pyproject.toml python/coll_gpu/__init__.py python/coll_gpu/_arrays.py \
    python/coll_gpu/_counters.py python/coll_gpu/_halves.py python/coll_gpu/_streams.py \
    python/coll_gpu/py.typed

TESTS += tests/python/arrays.sh
EXTRA_DIST += tests/python/arrays.sh tests/python/check_arrays.py
