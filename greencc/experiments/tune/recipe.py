"""What sets one build of a program apart from the user's own."""

from dataclasses import dataclass, replace

from greencc.driver.inline_plan import Rule
from greencc.driver.tuning import Choice


@dataclass(frozen=True)
class Recipe:
    choices: tuple[Choice, ...] = ()
    """At most one for each lever."""
    rules: tuple[Rule, ...] = ()
    probes: bool = False

    def choice(self, lever: str) -> Choice | None:
        return next((one for one in self.choices if one.lever == lever), None)

    def using(self, choice: Choice) -> "Recipe":
        """Add a choice, in place of its lever's earlier one."""
        if self.choice(choice.lever):
            choices = (choice if one.lever == choice.lever else one for one in self.choices)
            return replace(self, choices=tuple(choices))
        return replace(self, choices=(*self.choices, choice))

    def without(self, *levers: str) -> "Recipe":
        return replace(self, choices=tuple(one for one in self.choices if one.lever not in levers))
