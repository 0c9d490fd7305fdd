"""An edit first changes a scenario's values (`edits`, `arrows`). Then `rewriter` updates the YAML text to match."""
