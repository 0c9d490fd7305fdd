"""A gesture on the canvas changes a scenario's values (`edits`), and then the text follows them (`rewriting`)."""
