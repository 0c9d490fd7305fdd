"""The command `rabbitsim playground`."""

from pathlib import Path
from typing import Annotated

import typer

from rabbitsim.cli.options import Force, RabbitMq
from rabbitsim.text import print_note

DEFAULT_PORT = 8672  # a fixed port, so that copied links still work after a restart


def playground(
    file: Annotated[
        str | None, typer.Argument(help="A scenario, a bundled name or a definitions file. The file is never changed.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The page's port.", show_default=f"{DEFAULT_PORT}, or a free port"),
    ] = None,
    open_browser: Annotated[bool, typer.Option("--open/--no-open", help="Open the page in a browser.")] = True,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the playground as a static site instead. This needs npm.")
    ] = None,
    force: Force = False,
    rabbitmq: RabbitMq = None,
) -> None:
    """Build a topology in a browser, and watch its messages."""
    import asyncio

    from rabbitsim.playground.scenario_text import open_by_name

    initial = open_by_name(file, rabbitmq)
    if export is None:
        asyncio.run(_serve(initial, port, open_browser))
        return
    from rabbitsim.playground.site import write_site

    size = write_site(export, initial, print_note, force=force)
    typer.echo(f"Wrote the playground to {export} ({size / 1e6:.1f} MB). Put that folder on any web server.")
    typer.echo(f'To try it here: python -m http.server --bind 127.0.0.1 --directory "{export}"')


async def _serve(initial: dict[str, object], port: int | None, open_browser: bool) -> None:
    import asyncio
    import webbrowser

    from rabbitsim.playground.local import LocalPlayground
    from rabbitsim.server.port import listen_for_page, port_of

    async with LocalPlayground(initial) as new_protocol:
        listeners = await listen_for_page(port, DEFAULT_PORT, new_protocol, "--port")
        url = f"http://127.0.0.1:{port_of(listeners[0])}/"
        typer.echo(f"The playground is at {url}\nPress Ctrl-C to stop it.")
        if open_browser:
            await asyncio.to_thread(webbrowser.open, url)
        await listeners[0].serve_forever()
