"""Why a run went as it did. Each finder is a function from `Evidence` to findings, the worst first."""

from itertools import islice

from rabbitsim.analysis.findings import clients, load
from rabbitsim.analysis.findings.evidence import Evidence
from rabbitsim.model.finding import Finding, ranked

MOST_OF_A_KIND = 3
FINDERS = (
    clients.refused,
    clients.out_of_memory,
    load.stopped,
    load.overloaded,
    load.warmup_too_long,
)


def find(evidence: Evidence) -> list[Finding]:
    found = (finding for finder in FINDERS for finding in islice(finder(evidence), MOST_OF_A_KIND))
    return ranked([*found, *evidence.run.findings])
