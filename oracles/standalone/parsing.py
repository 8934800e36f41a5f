"""The lock under which Python is parsed.

CPython 3.11 keeps one count of recursion for all threads that build a syntax tree, and fails if two overlap.
"""

import threading

LOCK = threading.RLock()
