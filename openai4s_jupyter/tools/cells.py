"""Tools that read, change and run the notebook's cells."""

import secrets
from collections.abc import Sequence
from typing import Literal

from ..context.briefing import describe_variables
from ..context.excerpt import clip, one_line
from ..context.observation import MOST_IMAGES, observe
from ..engine.cells import Cell
from ..engine.changes import CellDeleted, CellEdited, CellInserted
from ..engine.source import title
from ..engine.values import Image, Value
from ..notebook.markdown import inert
from .permission import refuse_placeholders
from .tool import Done, Need, Plan, Scene, Tool, ToolError

_PAGE = 50


def new_cell_id() -> str:
    return secrets.token_hex(4)


def _find(cells: Sequence[Cell], cell_id: str) -> Cell:
    for cell in cells:
        if cell.id == cell_id:
            return cell
    nearest = "; ".join(f"{cell.id}: {one_line(cell.source, 30)}" for cell in cells[-12:])
    raise ToolError(f"There is no cell {cell_id!r}; it may have been deleted. The last cells are: {nearest}")


async def _as_read(scene: Scene, cell_id: str) -> tuple[Cell, str]:
    """A cell that is as the model knows it, and the id of the one above it."""
    await scene.commit()
    cells = await scene.document.read([cell_id])
    cell = _find(cells, cell_id)
    if scene.sources.get(cell_id) != cell.source:
        raise ToolError(f"Cell {cell_id} may have changed since you read it, so it was left as it is. Read it again.")
    if scene.redactor.text(cell.source) != cell.source:
        raise ToolError(
            f"Cell {cell_id} holds a secret, so the ledger could not restore it. Ask the user to change it."
        )
    index = cells.index(cell)
    return cell, cells[index - 1].id if index else ""


def replace_once(text: str, old: str, new: str) -> str:
    if (count := text.count(old)) != 1:
        raise ToolError(f"`old` occurs {count} times, and must occur exactly once. Nothing was changed.")
    return text.replace(old, new)


def _language(cell_type: str) -> str:
    return "python" if cell_type == "code" else "markdown"


class ReadCells(Tool["ReadCells.Arguments"]):
    name = "read_cells"
    description = "Read cells with their outputs. Without ids, list 50 cells from position start."
    reads_only = True

    class Arguments(Value):
        cell_ids: tuple[str, ...] = ()
        start: int = 0

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        async def read(_: str) -> Done:
            await scene.commit()
            cells = await scene.document.read(arguments.cell_ids, text=not arguments.cell_ids)
            chosen = [_find(cells, cell_id) for cell_id in arguments.cell_ids] or cells[arguments.start :][:_PAGE]
            share = max(100, scene.cap // max(1, len(chosen)) - 70)
            parts, images = [f"The notebook has {len(cells)} cells."], list[Image]()
            for cell in chosen:
                scene.sources[cell.id] = cell.source
                vision = scene.vision and bool(arguments.cell_ids) and len(images) < MOST_IMAGES
                seen = observe(cell.outputs if scene.send_data else (), vision=vision)
                images += seen.images
                source, output = scene.redactor.text(cell.source), scene.redactor.text(seen.text)
                if len(chosen) > 1:
                    source = clip(source, max(share // 2, share - len(output)))
                    output = clip(output, share - len(source))
                parts.append(f"--- {cell.id} ({cell.cell_type})\n{source}" + (f"\nOutput:\n{output}" if output else ""))
            return Done("\n".join(parts), images=tuple(images))

        count = len(arguments.cell_ids)
        what = "the notebook" if count == 0 else "a cell" if count == 1 else f"{count} cells"
        return Plan(f"Read {what}", read, cell_id=next(iter(arguments.cell_ids), None))


class EditCell(Tool["EditCell.Arguments"]):
    name = "edit_cell"
    description = "Replace a cell's source, or with old only that text in it. Does not run it."

    class Arguments(Value):
        cell_id: str
        source: str
        old: str = ""

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        cell, _ = await _as_read(scene, arguments.cell_id)
        new = arguments.source if cell.cell_type == "code" else inert(arguments.source, keeping=cell.source)
        proposed = replace_once(cell.source, arguments.old, new) if arguments.old else new
        refuse_placeholders(proposed)

        async def edit(source: str) -> Done:
            current, _ = await _as_read(scene, cell.id)
            scene.emit(
                CellEdited(
                    cell_id=cell.id,
                    before=cell.source,
                    source=source,
                    outputs_before=current.outputs,
                    count_before=current.execution_count,
                )
            )
            await scene.commit()
            if _find(await scene.document.read(), cell.id).source != source:
                raise ToolError(f"The user was typing in cell {cell.id}, so the edit was not applied.")
            scene.sources[cell.id] = source
            return Done(f"Edited cell {cell.id}.")

        language = _language(cell.cell_type)
        need = Need("Change this cell?", True, proposed, cell.source, language, editable=True, cell_id=cell.id)
        return Plan(f"Edit cell: {title(cell.source)}", edit, need, cell.id)


class InsertCell(Tool["InsertCell.Arguments"]):
    name = "insert_cell"
    description = 'Add a cell after the cell with id after ("" is the top; default the end). Does not run it.'

    class Arguments(Value):
        source: str
        after: str | None = None
        cell_type: Literal["code", "markdown"] = "code"

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        refuse_placeholders(arguments.source)
        cell_id = new_cell_id()

        async def check_place() -> None:
            if arguments.after:
                await scene.commit()
                _find(await scene.document.read(), arguments.after)

        async def insert(source: str) -> Done:
            await check_place()
            cell = Cell(id=cell_id, cell_type=arguments.cell_type, source=source, metadata=scene.mark)
            scene.emit(CellInserted(cell=cell, after=arguments.after))
            scene.sources[cell_id] = source
            return Done(f"Inserted cell {cell_id}.")

        await check_place()
        proposed = arguments.source if arguments.cell_type == "code" else inert(arguments.source)
        need = Need("Add this cell?", source=proposed, language=_language(arguments.cell_type), editable=True)
        return Plan(f"Add cell: {title(proposed)}", insert, need, cell_id)


class DeleteCell(Tool["DeleteCell.Arguments"]):
    name = "delete_cell"
    description = "Delete a cell."
    always_asks = True

    class Arguments(Value):
        cell_id: str

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        cell, _ = await _as_read(scene, arguments.cell_id)

        async def delete(_: str) -> Done:
            current, above = await _as_read(scene, cell.id)
            scene.emit(CellDeleted(cell=current, after=above))
            await scene.commit()
            if any(other.id == cell.id for other in await scene.document.read()):
                raise ToolError(f"The user was typing in cell {cell.id}, so it was not deleted.")
            return Done(f"Deleted cell {cell.id}.")

        need = Need(
            "Delete this cell?",
            before=cell.source,
            language=_language(cell.cell_type),
            cell_id=cell.id,
            reasons=("deletes a cell",),
        )
        return Plan(f"Delete cell: {title(cell.source)}", delete, need, cell.id)


class RunCells(Tool["RunCells.Arguments"]):
    name = "run_cells"
    description = "Run existing cells in order, stopping at an error. Without ids, the whole notebook."
    hosted = False

    class Arguments(Value):
        cell_ids: tuple[str, ...] = ()

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        await scene.commit()
        cells = await scene.document.read()
        chosen = [_find(cells, cell_id) for cell_id in arguments.cell_ids] or [
            cell for cell in cells if not cell.failed
        ]
        chosen = [cell for cell in chosen if cell.cell_type == "code" and cell.source.strip()]
        if not chosen:
            raise ToolError("None of those cells has code to run.")

        async def run(_: str) -> Done:
            parts, images = list[str](), list[Image]()
            for count, cell in enumerate(chosen, 1):
                if _find(await scene.document.read(), cell.id).source != cell.source:
                    done = Done(f"Cell {cell.id} changed after it was approved, so it did not run.", ok=False)
                else:
                    done = await scene.cells.rerun(scene.step, cell, max(scene.cap // len(chosen), scene.cap // 4))
                parts.append(done.text)
                images += done.images
                if not done.ok:
                    parts += [f"The {len(chosen) - count} cells after it did not run."] * (count < len(chosen))
                    break
            return Done("\n".join(parts), done.ok, tuple(images[-MOST_IMAGES:]))

        what = "this cell" if len(chosen) == 1 else f"these {len(chosen)} cells"
        need = await scene.cells.need([cell.source for cell in chosen], f"Run {what}?")
        return Plan(f"Run {what.split(maxsplit=1)[1]}", run, need, chosen[0].id)


class InspectVariables(Tool["InspectVariables.Arguments"]):
    name = "inspect_variables"
    description = "List the kernel's variables, or describe those named, without running a cell."
    reads_only = True
    hosted = False

    class Arguments(Value):
        names: tuple[str, ...] = ()

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        async def inspect(_: str) -> Done:
            namespace = await scene.cells.probe(arguments.names)
            if namespace is None:
                raise ToolError("The kernel is busy, has not started, or cannot be inspected.")
            lines = describe_variables(namespace.variables)
            lines += [f"{name}: not defined" for name in arguments.names if name not in namespace.names]
            return Done("\n".join(lines) or "There are no variables.")

        return Plan(f"Inspect {', '.join(arguments.names) or 'the variables'}", inspect)
