/** A child's frame as a read-only notebook that streams, and can be saved as a real one. */

import { LabShell } from '@jupyterlab/application';
import { MainAreaWidget, showErrorMessage } from '@jupyterlab/apputils';
import { CodeMirrorMimeTypeService, EditorLanguageRegistry } from '@jupyterlab/codemirror';
import { NotebookModel, StaticNotebook } from '@jupyterlab/notebook';
import { saveIcon, ToolbarButton } from '@jupyterlab/ui-components';
import { Widget } from '@lumino/widgets';

import { about, messageOf } from '../api';
import type { Session } from '../chat/session';
import { agentIcon } from '../icon';
import { CellWriter } from '../notebook/changes';
import type { Services } from '../panel/context';
import { NotebookSocket } from '../socket';
import type { Event, SavedNotebook, ServerMessage } from '../wire';
import type { Child } from './roster';

type Named = Pick<Child, 'id' | 'name' | 'task'>;

export function openFrame(services: Services, session: Session, child: Named): void {
  const { shell } = services.app;
  const id = `openai4s-frame-${session.chat}-${child.id}`;
  // Notebook 7's main area holds only the notebook.
  const area = shell instanceof LabShell ? 'main' : 'down';
  if (![...shell.widgets(area)].some(widget => widget.id === id)) {
    shell.add(Object.assign(new FrameView(services, session, child), { id }), area);
  }
  shell.activateById(id);
}

class FrameView extends MainAreaWidget<StaticNotebook> {
  private chat: string;
  private model = new NotebookModel();
  private cells = new CellWriter(this.model, () => false);
  private socket: NotebookSocket;
  private watching = false;
  private seq = 0;

  constructor(
    private services: Services,
    private session: Session,
    private child: Named
  ) {
    super({ content: notebookLike(services, session) });
    const { app, trans } = services;
    this.chat = session.chat!;
    this.addClass('oa-frame');
    Object.assign(this.title, { label: child.name, icon: agentIcon, caption: child.task });
    this.model.setMetadata('language_info', session.context.model.getMetadata('language_info'));
    this.content.node.dataset.empty = trans.__('%1 has run no cells.', child.name);
    const save = { icon: saveIcon, label: trans.__('Save as notebook'), onClick: () => void this.save() };
    this.toolbar.addItem('save', new ToolbarButton(save));
    this.toolbar.addItem('task', label(trans.__('Read-only · %1', child.task)));
    this.socket = new NotebookSocket(app.serviceManager.serverSettings, this);
    this.socket.connect();
    session.context.disposed.connect(() => this.dispose(), this);
  }

  get path(): string {
    return this.session.path;
  }

  receive(message: ServerMessage): void {
    if (message.type === 'notebook' && !this.watching) {
      this.watching = true;
      this.socket.send({ type: 'watch_frame', chat: this.chat, frame: this.child.id, after: this.seq });
    } else if (message.type === 'changes') {
      message.records.forEach(({ event }) => this.cells.apply(locked(event)));
      this.seq = message.records.at(-1)?.seq ?? this.seq;
      // A notebook widget would give an empty model one blank cell.
      this.content.model = this.model.cells.length ? this.model : null;
      this.toggleClass('oa-mod-empty', !this.content.model);
    } else if (message.type === 'outputs_streamed') {
      this.cells.stream(message);
    }
  }

  disconnected(): void {
    this.watching = false;
    this.cells.abandon();
  }

  dispose(): void {
    if (!this.isDisposed) {
      this.socket.close();
      super.dispose();
      this.model.dispose();
    }
  }

  private async save(): Promise<void> {
    const { app, request, trans } = this.services;
    const route = `chats/${this.chat}/children/${encodeURIComponent(this.child.id)}/notebook`;
    try {
      const saved = await request<SavedNotebook>('POST', about(this.path, route));
      await app.commands.execute('docmanager:open', { path: saved.path });
    } catch (error) {
      await showErrorMessage(trans.__('The notebook was not saved'), messageOf(error));
    }
  }
}

/** It looks and renders as the user's own does. */
function notebookLike({ languages }: Services, session: Session): StaticNotebook {
  const { rendermime, contentFactory, editorConfig, notebookConfig, translator } = session.views[0].content;
  return new StaticNotebook({
    rendermime,
    contentFactory,
    editorConfig,
    translator,
    mimeTypeService: new CodeMirrorMimeTypeService(languages ?? new EditorLanguageRegistry()),
    notebookConfig: { ...notebookConfig, windowingMode: 'none', scrollPastEnd: false }
  });
}

/** Nothing in it can be edited, and nothing is folded, since no click would unfold it. */
function locked(event: Event): Event {
  if (event.type === 'cell_inserted') {
    return { ...event, cell: { ...event.cell, metadata: { ...event.cell.metadata, editable: false } } };
  }
  return event.type === 'cell_marked' ? { ...event, folded: false } : event;
}

function label(text: string): Widget {
  const widget = new Widget();
  widget.addClass('oa-frame-task');
  widget.node.textContent = widget.node.title = text;
  return widget;
}
