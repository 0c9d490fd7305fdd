"""Findings about how clients treat their connections and channels."""

from collections.abc import Iterator

from rabbitsim.analysis.findings.evidence import Evidence
from rabbitsim.analysis.sentences import sentence
from rabbitsim.model.finding import Finding
from rabbitsim.model.life import Kind
from rabbitsim.model.trace import Fault, Refusal


def refused(evidence: Evidence) -> Iterator[Finding]:
    for fact, _ in evidence.rows.counts:
        if isinstance(fact.detail, Refusal):
            code = "refused-by-version" if fact.detail.is_deprecation else "refused"
            yield Finding(code, sentence(fact), *evidence.first(fact.__eq__))


def out_of_memory(evidence: Evidence) -> Iterator[Finding]:
    for fact, _ in evidence.rows.counts:
        if fact.kind is Kind.FAULT and fact.detail is Fault.OUT_OF_MEMORY:
            text = f"{fact.client} ran out of memory and crashed. A prefetch limit with manual acks bounds its buffer."
            yield Finding("out-of-memory", text, *evidence.first(fact.__eq__))
