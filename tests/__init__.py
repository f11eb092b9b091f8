import os

# Before NumPy loads: the threads of several workers would spin on the same few cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
