"""The functions and classes that `import rabbitsim` offers. They are thin wrappers around the other folders."""
