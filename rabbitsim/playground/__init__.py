"""The playground: a web page for editing a scenario and watching it run.

`engine` answers the page's requests, and does no I/O. It runs behind `local` (a server on this machine) or in the
static site that `site` writes (Pyodide, in a worker). The page in `js/` is the player with editing tools around it.
The page knows none of RabbitMQ's rules.
"""
