"""A model's losses, and the routing of named values to them."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from torch import Tensor, nn

from ...structures.outputs import DataFlow, format_suggestion
from ...utils.distributed import gather_rows
from ...utils.errors import InputError
from ..builder import build_component, resolve_input_names


def merge_loss_configs(defaults: Mapping[str, dict], overrides: Mapping[str, dict | None]) -> dict[str, dict]:
    """Merge the loss configs ``overrides`` (``model.losses``) into ``defaults``.

    ``None`` removes a loss, a config with a ``type`` adds or replaces one, and any other config updates one.
    """
    merged = dict(defaults)
    for name, cfg in overrides.items():
        if cfg is None:
            # The name may also be that of a loss in a base config, which only load_config can check.
            if name not in defaults and (suggestion := format_suggestion(name, defaults)):
                raise InputError(f'The model has no loss {name!r} to disable.{suggestion}')
            merged.pop(name, None)
        elif 'type' in cfg:
            merged[name] = cfg
        elif name in defaults:
            merged[name] = defaults[name] | dict(cfg)
        else:
            names = [key for key in {**defaults, **overrides} if key != name]
            raise InputError(
                f"The model has no loss {name!r}.{format_suggestion(name, names)} Give model.losses.{name} a 'type', "
                f'or use one of {sorted(names)}.'
            )
    return merged


class Objective(nn.ModuleDict):
    """A dict of loss modules. Each receives the values named by the parameters of its ``forward``.

    Args:
        configs: Loss configs by name. Any of them may have two more keys. ``reads`` maps parameters to other values,
            as in ``dict(labels='pseudo_labels')``. ``schedule`` lists (epoch, factor) points of a piecewise linear
            factor on the loss, which is skipped where the factor is 0.
        defaults: Values for constructor parameters that a config omits.
    """

    def __init__(self, configs: Mapping[str, dict], **defaults: Any) -> None:
        super().__init__()
        self.input_names: dict[str, list[str]] = {}
        self.schedules: dict[str, np.ndarray] = {}
        for name, cfg in configs.items():
            arguments = dict(cfg)
            reads = arguments.pop('reads', {})
            if 'schedule' in arguments:
                self.schedules[name] = np.array(arguments.pop('schedule')).T
            self[name] = build_component(arguments, **defaults)
            (self.input_names[name],) = resolve_input_names(f'model.losses.{name}', reads, type(self[name]).forward)

    def reads_any_value(self, *names: str) -> bool:
        """Return whether any loss reads any of the values ``names``."""
        return any(name in input_names for input_names in self.input_names.values() for name in names)

    def validate_inputs(self, data_flow: DataFlow) -> None:
        """Add the outputs of the losses' second passes to ``data_flow``, and check all inputs against it."""
        for name, loss in self.items():
            data_flow.declare_outputs(f'model.losses.{name}', getattr(loss, 'output_shapes', {}))
        for name, input_names in self.input_names.items():
            data_flow.require_inputs(f'model.losses.{name}', input_names)

    def compute_factors(self, epoch: int) -> dict[str, float]:
        """Return the schedule factor of each loss at ``epoch``, keyed by loss name. Factors of 0 are omitted."""
        factors = dict.fromkeys(self, 1.0)
        factors |= {name: float(np.interp(epoch, *points)) for name, points in self.schedules.items()}
        return {name: factor for name, factor in factors.items() if factor}

    def run_second_passes(
        self, inputs: Any, extract_outputs: Callable, required_names: Collection[str]
    ) -> dict[str, Tensor]:
        """Call ``run_second_pass(inputs, extract_outputs)`` on each loss that provides any of ``required_names``."""
        outputs: dict[str, Tensor] = {}
        loss: Any
        for loss in self.values():
            if any(name in required_names for name in getattr(loss, 'output_shapes', {})):
                outputs |= loss.run_second_pass(inputs, extract_outputs)
        return outputs

    def forward(self, values: Mapping[str, Any], factors: Mapping[str, float]) -> dict[str, Tensor]:
        """Return ``loss_<name>`` for each loss in ``factors``, from the ``values`` of the global batch."""
        return {
            f'loss_{name}': factor * self[name](*(values[key] for key in self.input_names[name]))
            for name, factor in factors.items()
        }


def connect_losses(model: Any) -> None:
    """Complete ``model.data_flow``, which holds the network's outputs, and check every consumer against it."""
    model.states.declare_outputs(model.data_flow)
    model.losses.validate_inputs(model.data_flow)
    model.states.validate_inputs(model.data_flow)


def reads_only_inner_products(model: Any, name: str) -> bool:
    """Return whether no state of ``model`` reads the value ``name``, and each loss that does is isometry invariant."""
    return not model.states.reads_value(name) and all(
        vars(type(loss)).get('is_isometry_invariant', False)
        for key, loss in model.losses.items()
        if name in model.losses.input_names[key]
    )


def compute_step_losses(model: Any, inputs: Any, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """Run the states and second passes, gather the global batch, and return the ``loss_*`` scalars.

    Args:
        model: Has ``states``, ``losses``, ``data_flow`` and ``extract_outputs``.
        inputs: This rank's backbone inputs, for the states and the second passes.
        outputs: This rank's network outputs and batch fields, by name.
    """
    states, losses, data_flow = model.states, model.losses, model.data_flow
    factors = losses.compute_factors(states.progress.epoch)
    loss_inputs = [key for name in factors for key in losses.input_names[name]]
    required_names = dict.fromkeys(loss_inputs + states.get_required_names())  # all ranks gather in this order

    available = outputs | states(outputs | {'model': model, 'inputs': inputs}, required_names)
    available |= losses.run_second_passes(inputs, model.extract_outputs, required_names)
    values = {}
    for name in required_names:
        value = data_flow.get_validated_value(name, available)
        values[name] = gather_rows(value) if data_flow.is_per_sample(name) else value
    states.record_update_inputs(values)
    return losses(values, factors)
