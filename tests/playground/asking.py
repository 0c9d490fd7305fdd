"""The engine, asked as the page asks it."""

import base64
import json

from rabbitsim.playground.engine import Playground


class Refused(Exception):
    def __init__(self, mistake):
        super().__init__(mistake["text"])
        self.mistake = mistake


def ask(question, **about):
    replies = []
    Playground(replies.append).receive(json.dumps({"ask": question, **about}))
    reply = json.loads(replies[-1], parse_constant=lambda word: 1 / 0)  # a browser takes no NaN
    assert "failure" not in reply, reply
    if "refusal" in reply:
        raise Refused(reply["refusal"])
    return reply["answer"]


def edited(text, do, part, **more):
    return ask("edit", text=text, view={}, do=do, part=part, **more)["text"]


def opened(name, content, **more):
    return ask("open", name=name, content=base64.b64encode(content).decode(), **more)
