"""A Sphinx extension that writes ``docs/reference/`` from the registries and the declared output shapes."""

import importlib
import inspect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from mmengine.logging import MMLogger
from mmengine.registry import Registry
from sphinx.application import Sphinx

from mmpartgcd import apis, registry
from mmpartgcd.models.builder import build_component, get_parameter_names
from mmpartgcd.models.losses.base import WeightedLoss
from mmpartgcd.structures.outputs import format_shape

#: The title of each page of registered types, by module prefix. The first matching prefix applies.
_PAGE_TITLES = {
    'models.algorithms': 'Models',
    'models.backbones': 'Backbones',
    'models.necks': 'Necks',
    'models.heads': 'Heads',
    'models.losses': 'Losses',
    'models.states': 'States',
    'models.pseudo_labelers': 'States',
    'models.assigners': 'Assigners',
    'models': 'Models',
    'datasets': 'Datasets',
    'evaluation': 'Metrics',
    '': 'Engine',
}
_DISCOVERY_OPTIONS = {'model.backbone.depth': 2, 'model.num_classes': 200, 'model.num_known': 100}
#: Configs that cover the outputs which depend on constructor arguments, with overrides that make them quick to build.
_EXAMPLE_CONFIGS = {
    'apl/simgcd_cub.py': _DISCOVERY_OPTIONS,
    'cms/cms_cub.py': _DISCOVERY_OPTIONS,
    'promptcal/promptcal_cub.py': _DISCOVERY_OPTIONS,
    'uno/uno_cub.py': _DISCOVERY_OPTIONS,
    'cpu/scops_cub.py': {'model.describer.pretrained': False},
}


def list_registered_types() -> dict[str, type]:
    """Return every type in the package's registries, by registered name."""
    for layer in ('datasets', 'engine', 'evaluation', 'models'):
        importlib.import_module(f'mmpartgcd.{layer}')
    registries = [value for value in vars(registry).values() if isinstance(value, Registry)]
    return dict(sorted(item for child in registries for item in child.module_dict.items()))


def _format_heading(title: str, underline: str = '=') -> str:
    return f'{title}\n{underline * len(title)}\n\n'


def _format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ['   * - ' + '\n     - '.join(row) for row in (header, *rows)]
    return '.. list-table::\n   :header-rows: 1\n\n' + '\n'.join(lines) + '\n\n'


def _format_link(component: type) -> str:
    return f':class:`~{component.__module__}.{component.__name__}`'


def _format_literals(names: Iterable[str]) -> str:
    return ', '.join(f'``{name}``' for name in names)


def _list_documented_bases(component: type) -> list[type]:
    """Return the package's public base classes of ``component`` that have constructor arguments of their own."""
    return [
        base
        for base in component.__mro__[1:]
        if base.__module__.startswith('mmpartgcd.') and '__init__' in vars(base) and not base.__name__.startswith('_')
    ]


def _format_type(name: str, component: type, is_registered: bool) -> str:
    if name != component.__name__:
        return f'.. class:: {name}\n\n   Another name of {_format_link(component)}.\n\n'
    notes = [f"In a config: ``type='mmpartgcd.{name}'``." if is_registered else 'A base class, not registered.']
    if bases := _list_documented_bases(component):
        notes.append(f'Inherits from {", ".join(map(_format_link, bases))}.')
    if is_registered and issubclass(component, WeightedLoss):
        notes.append(f'Reads {_format_literals(get_parameter_names(component.forward))}.')
    return f'.. autoclass:: {component.__module__}.{component.__name__}\n\n   {" ".join(notes)}\n\n'


def render_type_pages(types: dict[str, type]) -> dict[str, str]:
    """Return one page for each kind of component, by file stem. Base classes follow the registered types."""
    bases = {base.__name__: base for component in types.values() for base in _list_documented_bases(component)}
    entries = defaultdict(list)
    for name, component in (types | bases).items():
        module = component.__module__.removeprefix('mmpartgcd.')
        title = next(title for prefix, title in _PAGE_TITLES.items() if module.startswith(prefix))
        entries[title].append(_format_type(name, component, name in types))
    return {f'types/{title.lower()}': _format_heading(title) + ''.join(texts) for title, texts in entries.items()}


def _render_data_flow(config_name: str) -> str:
    options = _EXAMPLE_CONFIGS[config_name] | {'model.backbone.pretrained': False}
    data_flow = build_component(apis.load_config(config_name, options=options).model).data_flow
    rows = [
        (f'``{name}``', f'``{format_shape(shape)}``', data_flow.producers[name])
        for name, shape in data_flow.shapes.items()
    ]
    return _format_heading(f'In ``{config_name}``', '-') + _format_table(('Name', 'Shape', 'Provided by'), rows)


def render_tensor_page(types: dict[str, type]) -> str:
    """Return the page of all declared outputs: those of classes, then the whole data flow of example configs."""
    producers = defaultdict(list)
    for component in types.values():
        shapes = inspect.getattr_static(component, 'output_shapes', {})
        for name, shape in shapes.items():
            producers[name, format_shape(shape)].append(_format_link(component))
    rows = [(f'``{name}``', f'``{shape}``', ', '.join(links)) for (name, shape), links in sorted(producers.items())]
    return ''.join(
        [
            _format_heading('Tensors that a loss can read'),
            'A loss names its inputs by the parameters of ``forward``. :doc:`/docs/reference` explains the axes.\n\n',
            _format_heading('Declared by a type', '-'),
            _format_table(('Name', 'Shape', 'Provided by'), rows),
            'The outputs of heads, queues, teachers and the batch depend on the config. '
            'The tables below list every name in a shipped config, for 200 classes.\n\n',
            *map(_render_data_flow, _EXAMPLE_CONFIGS),
        ]
    )


def render_api_page() -> str:
    """Return the page of the public names in ``mmpartgcd.apis``."""
    directives = (
        f'.. auto{"class" if inspect.isclass(getattr(apis, name)) else "function"}:: mmpartgcd.apis.{name}\n\n'
        for name in apis.__all__
    )
    return _format_heading('Python API') + 'Import these from ``mmpartgcd.apis``.\n\n' + ''.join(directives)


def render_command_page() -> str:
    """Return the page of all commands and their options."""
    options = '   :module: mmpartgcd.cli\n   :func: build_parser\n   :prog: mmpartgcd\n   :nodefault:\n'
    return f'{_format_heading("Command line")}.. argparse::\n{options}'


def write_reference(app: Sphinx) -> None:
    """Write all pages of ``docs/reference/``, and delete those that are no longer generated."""
    MMLogger.get_current_instance().setLevel('WARNING')  # building a backbone logs its stages
    types = list_registered_types()
    pages = {'cli': render_command_page(), 'api': render_api_page(), 'tensors': render_tensor_page(types)}
    directory = Path(app.srcdir, 'docs', 'reference')
    for path in directory.rglob('*.rst'):
        path.unlink()
    for stem, text in (pages | render_type_pages(types)).items():
        path = directory / f'{stem}.rst'
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding='utf-8')


def setup(app: Sphinx) -> dict[str, bool]:
    """Register the extension."""
    app.connect('builder-inited', write_reference)
    return {'parallel_read_safe': True}
