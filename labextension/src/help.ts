/** Fix, Explain and Ask: help with the active cell, one click away. */

import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { Cell, ICellModel } from '@jupyterlab/cells';
import type { INotebookTracker, Notebook } from '@jupyterlab/notebook';
import type { TranslationBundle } from '@jupyterlab/translation';
import { infoIcon, type LabIcon } from '@jupyterlab/ui-components';

import { mentionOfCell } from './chat/mentions';
import type { Session } from './chat/session';
import { agentIcon, fixIcon } from './icon';
import { hasFailed, isCode } from './notebook/cells';

const FIX = 'openai4s:fix';
const EXPLAIN = 'openai4s:explain';
const EXPLAIN_OUTPUT = 'openai4s:explain-output';
const ASK = 'openai4s:ask-about-selection';
export const HELP_COMMANDS = [FIX, EXPLAIN, EXPLAIN_OUTPUT, ASK];

const LONGEST_QUOTE = 4000;

interface Help {
  label: string;
  icon: LabIcon;
  applies: (cell: ICellModel) => boolean;
  give: (session: Session, mentions: string, cell: Cell) => void;
}

export function addHelpCommands(
  { commands }: JupyterFrontEnd,
  tracker: INotebookTracker,
  trans: TranslationBundle,
  current: () => Session | undefined,
  showPanel: () => void
): void {
  const hasSource = (cell: ICellModel) => !!cell.sharedModel.source.trim();
  const send = (text: (mentions: string) => string) => (session: Session, mentions: string) =>
    void session.outbox.prompt(text(mentions));
  const helps: Record<string, Help> = {
    [FIX]: {
      label: trans.__('Fix This Error with the Agent'),
      icon: fixIcon,
      applies: hasFailed,
      give: send(cells => trans.__('Fix the error in %1, then run it again.', cells))
    },
    [EXPLAIN]: {
      label: trans.__('Explain This Cell'),
      icon: infoIcon,
      applies: hasSource,
      give: send(cells => trans.__('Explain %1. Do not change anything.', cells))
    },
    [EXPLAIN_OUTPUT]: {
      label: trans.__('Explain This Output'),
      icon: infoIcon,
      applies: cell => isCode(cell) && cell.outputs.length > 0,
      give: send(cells => trans.__('Explain the output of %1. Do not change anything.', cells))
    },
    [ASK]: {
      label: trans.__('Ask the Agent About the Selection'),
      icon: agentIcon,
      applies: () => true,
      give: (session, mentions, cell) => session.outbox.suggest(mentions + quoted(selectedIn(cell)))
    }
  };
  for (const [command, { label, icon, applies, give }] of Object.entries(helps)) {
    const chosen = () => {
      const notebook = current() && tracker.currentWidget?.content;
      return notebook?.widgets.filter(cell => notebook.isSelectedOrActive(cell) && applies(cell.model)) ?? [];
    };
    commands.addCommand(command, {
      label,
      caption: label,
      icon: args => (args.isPalette ? undefined : icon),
      isEnabled: () => chosen().length > 0,
      isVisible: args => !!args.isPalette || chosen().length > 0,
      execute: () => {
        const [session, cells] = [current(), chosen()];
        if (session && cells.length) {
          const mentions = cells.map(cell => mentionOfCell(session.context.model, cell.model));
          give(session, mentions.join(' '), cells[0]);
          showPanel();
        }
      }
    });
  }
}

/** Puts a Fix button on each traceback, and keeps the cell toolbar's buttons up to date. */
export function offerHelp({ commands }: JupyterFrontEnd, notebook: Notebook, trans: TranslationBundle): void {
  const refresh = () => [FIX, EXPLAIN, ASK].forEach(command => commands.notifyCommandChanged(command));
  const watch = (cell: Cell | undefined) => {
    if (!cell || !isCode(cell.model)) {
      return;
    }
    let button: HTMLButtonElement | null = null;
    const update = () => {
      if (hasFailed(cell.model) === !!button) {
        return;
      }
      button?.remove();
      button = button ? null : cell.node.appendChild(fixButton(trans, () => fix(cell)));
      refresh();
    };
    cell.model.outputs.changed.connect(update, cell);
    update();
  };
  const fix = (cell: Cell) => {
    notebook.deselectAll();
    notebook.activeCellIndex = notebook.widgets.indexOf(cell);
    void commands.execute(FIX);
  };
  notebook.widgets.forEach(watch);
  notebook.model?.cells.changed.connect((_, { type, newIndex, newValues }) => {
    if (type === 'add') {
      newValues.forEach((_, offset) => watch(notebook.widgets[newIndex + offset]));
    }
  }, notebook);
  notebook.activeCellChanged.connect(refresh);
  notebook.selectionChanged.connect(refresh);
  refresh();
}

function fixButton(trans: TranslationBundle, onclick: () => void): HTMLButtonElement {
  const title = trans.__('Have the agent fix this error');
  const button = Object.assign(document.createElement('button'), { className: 'oa-fix', title, onclick });
  button.append(fixIcon.element({ tag: 'span' }), trans.__('Fix'));
  return button;
}

/** In its outputs or rendered text, or else in its editor, which keeps its selection when it loses focus. */
function selectedIn({ editor, node }: Cell): string {
  const selection = window.getSelection();
  if (
    selection?.toString() &&
    node.contains(selection.anchorNode) &&
    !editor?.host.contains(selection.anchorNode)
  ) {
    return selection.toString();
  }
  if (!editor) {
    return '';
  }
  const { start, end } = editor.getSelection();
  return editor.model.sharedModel.source.substring(editor.getOffsetAt(start), editor.getOffsetAt(end));
}

function quoted(text: string): string {
  const shown = text.length > LONGEST_QUOTE ? `${[...text].slice(0, LONGEST_QUOTE).join('')}…` : text;
  return text.trim() ? `\n${shown.trimEnd().replace(/^/gm, '> ')}\n` : ' ';
}
