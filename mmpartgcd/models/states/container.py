"""The container of a model's method states."""

from collections.abc import Callable, Collection, ItemsView, Mapping, ValuesView
from typing import Any

import torch
from torch import Tensor, nn

from ...structures.outputs import DataFlow
from ...structures.state import MethodState
from ...utils.errors import InputError
from ..builder import build_component, resolve_input_names
from .progress import TrainingProgress


class MethodStates(nn.ModuleDict):
    """A model's states by name. They run in this order: ``progress``, any ``teacher``, then alphabetically."""

    progress: TrainingProgress
    # Narrower types for the methods of ``ModuleDict``.
    values: Callable[[], ValuesView[MethodState]]
    items: Callable[[], ItemsView[str, MethodState]]

    def __init__(self) -> None:
        super().__init__()
        self.forward_input_names: dict[str, list[str]] = {}
        self.update_input_names: dict[str, list[str]] = {}
        self._update_inputs: dict[str, Any] = {}
        self.add_state('progress', TrainingProgress())

    def add_state(self, name: str, state: MethodState, reads: Mapping[str, str] | None = None) -> None:
        """Append ``state`` as ``name``. ``reads`` maps its ``forward`` and ``update`` parameters to value names."""
        if not isinstance(state, MethodState):
            raise InputError(f'model.states.{name} must be a MethodState, got {type(state).__name__}.')
        if hasattr(self, name):
            raise InputError(
                f'The name model.states.{name} is reserved: {type(self).__name__} already has the attribute {name!r}. '
                'Use another key.'
            )
        self[name] = state
        self.forward_input_names[name], self.update_input_names[name] = resolve_input_names(
            f'model.states.{name}', reads or {}, type(state).forward, type(state).update
        )

    def build_states(self, configs: Mapping[str, dict | None], **defaults: Any) -> None:
        """Append a state for each of ``configs`` that is not ``None``.

        ``defaults`` supplies constructor arguments that a config omits. A ``name`` parameter receives the config's key.
        """
        for name, cfg in sorted(configs.items()):  # a saved config has sorted keys, and must give the same run
            if cfg is not None:
                arguments = {key: value for key, value in cfg.items() if key != 'reads'}
                self.add_state(name, build_component(arguments, name=name, **defaults), cfg.get('reads'))

    def find_state[State: MethodState](self, state_type: type[State]) -> State | None:
        return next((state for state in self.values() if isinstance(state, state_type)), None)

    def get_provider(self, output: str) -> MethodState:
        """Return the state that declares ``output``."""
        return next(state for state in self.values() if output in state.output_shapes)

    def declare_outputs(self, data_flow: DataFlow) -> None:
        """Add the states' outputs to ``data_flow``, which must already declare the inputs of their ``forward``."""
        for name, input_names in self.forward_input_names.items():
            data_flow.require_inputs(
                f'model.states.{name}', (key for key in input_names if key not in ('model', 'inputs'))
            )
        for name, state in self.items():
            data_flow.declare_outputs(f'model.states.{name}', state.output_shapes)

    def validate_inputs(self, data_flow: DataFlow) -> None:
        """Check each state's ``dependencies`` and ``update`` parameters against the complete ``data_flow``."""
        for name, state in self.items():
            update_inputs = (key for key in self.update_input_names[name] if key != 'model')
            data_flow.require_inputs(f'model.states.{name}', (*state.dependencies, *update_inputs))

    def reads_value(self, name: str) -> bool:
        """Return whether the value ``name`` is an input or a dependency of any state."""
        return any(
            name in (*self.forward_input_names[key], *self.update_input_names[key], *state.dependencies)
            for key, state in self.items()
        )

    def get_required_names(self) -> list[str]:
        """Return the names of the values that the ``update`` methods read."""
        return [key for names in self.update_input_names.values() for key in names if key != 'model']

    def forward(self, available: Mapping[str, Any], required_names: Collection[str]) -> dict[str, Any]:
        """Run the states that provide any of ``required_names`` on the ``available`` values."""
        outputs: dict[str, Any] = {}
        for name, state in self.items():
            if any(key in required_names for key in state.output_shapes):
                values = state(*(available[key] for key in self.forward_input_names[name]))
                outputs |= {key: values[key] for key in state.output_shapes if key in values}
        return outputs

    def record_update_inputs(self, values: Mapping[str, Any]) -> None:
        """Store the detached entries of ``values`` that :meth:`apply_updates` reads."""
        self._update_inputs = {
            key: values[key].detach() if isinstance(values[key], Tensor) else values[key]
            for key in self.get_required_names()
        }

    @torch.no_grad()
    def apply_updates(self, model: nn.Module) -> None:
        """Call each state's ``update`` with ``model`` and the recorded inputs that it declares.

        This follows the backward pass, so an update may write in place.
        """
        available, self._update_inputs = self._update_inputs | {'model': model}, {}
        for name, state in self.items():
            state.update(*(available[key] for key in self.update_input_names[name]))
