"""The advice of a comparison: a choice for each condition, and the findings that the advice does not cover."""

import re
from collections import defaultdict
from collections.abc import Sequence

from rabbitsim.analysis import advice
from rabbitsim.analysis.advice import Advice, Choice
from rabbitsim.analysis.changes import in_words, short_names, value_text
from rabbitsim.analysis.effects import SUSPECTS
from rabbitsim.analysis.formatting import listing
from rabbitsim.analysis.ranking import Candidate
from rabbitsim.analysis.summary import Json
from rabbitsim.api.blame import why_missed
from rabbitsim.api.search import Search
from rabbitsim.api.sweep import Setting, files_are_conditions, is_condition, prefetch_count
from rabbitsim.scenario import Scenario

NO_EFFECT = "Prefetch has no effect here: it limits only unacked messages, and with auto-ack no message is unacked."
SHOWN_BY_A_PREFETCH_TABLE = ("prefetch-too-small", "hoarding", "batch-never-fills", "quorum-prefetch-cap")


def label(path: str, value: object) -> str:
    return "unlimited" if path.endswith("prefetch") and str(value) == "0" else value_text(value)


def unused_handlers(scenario: Scenario) -> list[str]:
    return [
        f"Prefetch {each.prefetch:,} leaves {each.concurrency - each.prefetch:,} of the {each.concurrency:,} handlers "
        f"of {name} unused."
        for name, each in scenario.consumers.items()
        if 0 < each.prefetch < each.concurrency and len(each.queue) < 2 and not each.auto_ack
    ]


class Verdict:
    def __init__(self, search: Search, settings: Sequence[Setting]) -> None:
        self.search, self.varied = search, list(settings[0].values)
        self.short = dict(zip(self.varied, short_names(self.varied), strict=True))
        self.choices = [path for path in self.varied if not is_condition(path)]
        if "scenario" in self.choices and files_are_conditions(settings):
            self.choices.remove("scenario")
        # Without goals, each line of a grid gets its own prefetch.
        if "prefetch" in self.choices and not search.goals:
            self.choices = ["prefetch"]
        self.is_prefetch = bool(self.choices) and all(path.endswith("prefetch") for path in self.choices)
        names = [self._named(each.values, self.choices or self.varied) for each in settings]
        self.candidates = search.enter([(name, each.scenario) for name, each in zip(names, settings, strict=True)])
        self.values = {candidate: each.values for candidate, each in zip(self.candidates, settings, strict=True)}
        self.recommended: list[Candidate] = []
        self._causes: dict[str, str] = {}  # by subject: the first line of the advice that gives that cause

    def _named(self, values: Json, paths: Sequence[str]) -> str:
        """Return a setting as words in a sentence."""
        if all(path.endswith("prefetch") for path in paths):
            return in_words({path: prefetch_count(values[path]) for path in paths})
        if paths == ["scenario"]:
            return str(values["scenario"])
        words = ", ".join(f"{self.short[path]} = {label(path, values[path])}" for path in paths)
        return f"({words})" if len(paths) > 1 else words

    def advise(self, preferred: Choice | None = None) -> str:
        """Return a line for each combination of conditions. `preferred` is chosen, if it is among the best."""
        if not self.choices:
            self.search.complete(self.candidates)
            return self._line("", advice.for_conditions(self.candidates, self.search.goals))
        groups = defaultdict[str, list[Candidate]](list)
        for each, values in self.values.items():
            given = (f"{path}={label(path, values[path])}" for path in self.varied if path not in self.choices)
            groups[", ".join(given)].append(each)
        lines = [self._line(given, self._advice(candidates, preferred)) for given, candidates in groups.items()]
        consumers = [spec for each in self.candidates for spec in self.search.scenarios[each].consumers.values()]
        if self.is_prefetch and self.recommended and any(each.auto_ack for each in consumers):
            lines.append("Prefetch does not limit a consumer with auto-ack.")
        return "\n".join(lines)

    def _advice(self, candidates: list[Candidate], preferred: Choice | None) -> Advice:
        search, goals = self.search, self.search.goals
        if self.is_prefetch and self._only_auto_ack_varies(candidates):
            search.complete(candidates)
            return Advice(None, NO_EFFECT)
        is_preferred = preferred and preferred.candidate in search.race(candidates)
        choice = preferred if preferred and is_preferred else search.choose(candidates)
        scenario = search.scenarios[choice.candidate]
        if not goals:
            found = advice.without_goals(candidates, choice, self.is_prefetch)
        elif not (found := advice.for_goals(candidates, goals, choice)).choice:
            found = found._replace(
                text=found.text + why_missed(goals, scenario, search.runs, len(choice.candidate.runs))
            )
        if found.choice:
            self.recommended.append(found.choice)
            found = found._replace(text=" ".join([found.text, *unused_handlers(search.scenarios[found.choice])]))
        return found

    def _only_auto_ack_varies(self, candidates: list[Candidate]) -> bool:
        first, *others = (self.search.scenarios[each].consumers for each in candidates)
        varying = [name for name in first if any(each[name].prefetch != first[name].prefetch for each in others)]
        return all(first[name].auto_ack for name in varying or first)

    def _line(self, given: str, found: Advice) -> str:
        line = f"{given}: {found.text}" if given else found.text
        if not found.cause:
            return line
        first = self._causes.setdefault(_subject(found.cause), given)
        return f"{line} {found.cause['text']}" if first == given else f"{line} The cause is the same as with {first}."

    def warnings(self) -> list[str]:
        """Return each kind of finding once, worded as in the first setting that has it.

        A recommended setting gets a separate warning, because its problem can be much milder.
        """
        by_subject = defaultdict[str, dict[Candidate, str]](dict)
        for candidate in self.candidates:
            for finding in self._worth_telling(candidate):
                by_subject[_subject(finding)].setdefault(candidate, finding["text"])
        warnings = []
        for texts in by_subject.values():
            if len(texts) == len(self.candidates) and len(set(texts.values())) == 1:
                warnings.append(texts[self.candidates[0]])
                continue
            for opening, is_chosen in (("With", False), ("Even with the recommended", True)):
                if having := [each for each in texts if (each in self.recommended) == is_chosen]:
                    first, *others = having
                    text = f"{opening} {self._full_name(first)}: {texts[first]}"
                    if same := [self._full_name(each) for each in others if texts[each] == texts[first]]:
                        text += f" The same happens with {listing(same)}."
                    if alike := [self._full_name(each) for each in others if texts[each] != texts[first]]:
                        text += f" This kind of problem also occurs with {listing(alike)}, but the details differ."
                    warnings.append(text)
        return warnings

    def _full_name(self, candidate: Candidate) -> str:
        return self._named(self.values[candidate], self.varied) if len(self.varied) > 1 else candidate.name

    def _worth_telling(self, candidate: Candidate) -> list[Json]:
        """Leave out what the table and the advice show. No cure is tried, so only the likeliest cause is kept."""
        found = candidate.runs[0]["findings"]
        suspects = [each for each in found if each["code"] in SUSPECTS]
        shown = ["overloaded", *(SHOWN_BY_A_PREFETCH_TABLE if any(p.endswith("prefetch") for p in self.varied) else ())]
        return [
            each
            for each in found
            if each["code"] not in shown and each not in suspects[1:] and _subject(each) not in self._causes
        ]


def _subject(finding: Json) -> str:
    """Return what a finding is about: its first sentence, without the figures."""
    return re.sub(r"\d[\d,.]*( [mµ]?s\b)?|s\b", "", finding["text"].split(". ")[0])
