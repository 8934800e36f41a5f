"""Reads a tool's output, runs models and compares results: in ir-reducer, its workers and its bundles alike.

It needs Python 3.9, and numpy only for arrays. It imports nothing else of ir-reducer's.
"""
