"""What `import rabbitsim` offers: thin front doors to the other folders."""
