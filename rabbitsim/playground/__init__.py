"""The page in which one edits a scenario and watches it.

`engine` answers the page's questions, and does no I/O. It runs behind `local` (a server on this machine) or in the
static site that `site` writes (Pyodide, in a worker). The page in `js/` is the player with editing around it, and
holds no rule of RabbitMQ.
"""
