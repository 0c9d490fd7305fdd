"""Pictures and pages. Importing a module of this package may load matplotlib or networkx."""
