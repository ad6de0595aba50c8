"""Gives each kernel of a program its contract."""

from clcheck.analysis.contracts.contract import contract_of
from clcheck.checks.registry import Context
from clcheck.result import Contract
from clcheck.symbolic.job import job_for
from clcheck.symbolic.trace import GaveUpError


def add_contracts(ctx: Context) -> None:
    """Like a function's findings, a contract is worked out once for all programs that share it."""
    for kernel in ctx.unit.kernels:
        launch, facts = ctx.program.launch(kernel.name), ctx.unit.facts(kernel)
        key = Contract, *[it.text for it in job_for(ctx.unit, kernel, launch).assumptions]
        try:
            if key not in facts:
                facts[key] = contract_of(ctx.unit, kernel, launch.assumptions)
            ctx.contracts[kernel.name] = facts[key]
        except GaveUpError as error:
            ctx.gave_up.setdefault(kernel.name, str(error))
