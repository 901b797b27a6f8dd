"""Stops a run before its next request: out of turns or budget, or going in circles."""

from toolhand.agent.settings import Rules
from toolhand.errors import LimitReached, UsageError
from toolhand.messages import ToolResults
from toolhand.session.state import State

AGAIN = "Run the session again to go on."


class Limits:
    def __init__(
        self,
        rules: Rules,
        state: State,
        turns: int = 0,
        first_request: int | None = None,
        outer: Limits | None = None,
    ) -> None:
        """Count from now, or go on with a run that has had `turns` since `first_request`.

        A run inside another is also held to the budgets of `outer`.
        """
        self.rules, self._state, self.turns, self._outer = rules, state, turns, outer
        self.first_request = len(state.usage) if first_request is None else first_request
        self._counted, self._tokens = self.first_request, 0
        self._cost = 0.0

    def take_turn(self) -> None:
        rules, last = self.rules, self._state.messages[-1]
        if self.turns >= rules.max_turns:
            raise LimitReached(f"There was no answer within max_turns={rules.max_turns}. {AGAIN}")
        stale = self._state.stale_rounds if self.turns else 0
        if rules.max_repeats and stale >= rules.max_repeats and isinstance(last, ToolResults):
            call, text = last.pairs[-1]
            raise LimitReached(
                "The model keeps repeating the same calls, and was stopped. If it is meant to "
                f"poll, raise max_repeats. The last was {call.name}, which gave: {text[:200]}"
            )
        self.check_budgets()
        self.turns += 1

    def check_budgets(self) -> None:
        rules = self.rules
        if self._outer:
            self._outer.check_budgets()
        self._add_up()
        if rules.token_budget is not None and self._tokens >= rules.token_budget:
            raise LimitReached(f"The run has used {self._tokens} tokens, its budget. {AGAIN}")
        if rules.cost_budget is not None and self._cost >= rules.cost_budget:
            raise LimitReached(f"The run has cost ${self._cost:.4f}, its budget. {AGAIN}")

    def _add_up(self) -> None:
        for usage in self._state.usage[self._counted :]:
            tokens = usage.input_tokens + usage.output_tokens
            if not tokens and (self.rules.token_budget or self.rules.cost_budget):
                raise UsageError(
                    "The endpoint reports no usage, so no budget can be kept. Use max_turns."
                )
            self._tokens += tokens
            if self.rules.cost_budget is not None:
                if (cost := usage.cost) is None:
                    raise UsageError("cost_budget needs this model's price. Pass Model(price=…).")
                self._cost += cost
        self._counted = len(self._state.usage)
