/** One open notebook's connection to the agent: its socket, its projection and the chat that is shown. */

import type { ICellModel } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { ServerConnection, type ServiceManager } from '@jupyterlab/services';
import type { TranslationBundle } from '@jupyterlab/translation';
import { Signal } from '@lumino/signaling';

import { about, messageOf, type Request } from '../api';
import type { NotebookContext } from '../notebook/file';
import { Projection, type SaveFailure } from '../notebook/projection';
import { STAMP } from '../notebook/stamp';
import { NotebookSocket } from '../socket';
import { recall, remember } from '../storage';
import type { ChatRecords, ChatSummary, ClientMessage, NotebookState, ServerMessage } from '../wire';
import { withCellNumbers } from './mentions';
import { Outbox } from './outbox';
import { Transcript } from './transcript';
import type { Turn } from './turn';

export interface StepAddress {
  chat: string;
  turn: number;
  step: number;
}

export class Session {
  readonly changed = new Signal<this, void>(this);
  readonly inputWanted = new Signal<this, void>(this);
  /** The views of this notebook, the last used first. */
  views: NotebookPanel[] = [];
  state: NotebookState | null = null;
  connected = false;
  /** Why the server cannot serve this notebook. */
  problem = '';
  /** Why the user's last request failed. */
  error = '';
  saveFailure: SaveFailure | null = null;
  /** `null` is a chat that the next prompt starts. */
  chat: string | null = null;
  transcript = new Transcript();
  revealed: StepAddress | null = null;
  listsChats = false;
  readonly outbox: Outbox;
  path: string;
  private choice: string | null | undefined;
  private shown = false;
  private socket: NotebookSocket;
  private projection: Projection;

  constructor(
    readonly context: NotebookContext,
    services: ServiceManager.IManager,
    private api: Request,
    private trans: TranslationBundle
  ) {
    this.path = context.path;
    this.choice = recall(this.path).chat;
    this.outbox = new Outbox(this);
    this.socket = new NotebookSocket(services.serverSettings, this);
    this.socket.idle = true;
    this.projection = new Projection(context, services.contents, this);
    const focused = () => {
      this.socket.recheck();
      this.projection.focused();
    };
    window.addEventListener('focus', focused);
    context.pathChanged.connect(() => this.moved());
    context.disposed.connect(() => {
      window.removeEventListener('focus', focused);
      this.socket.close();
    });
  }

  get summary(): ChatSummary | undefined {
    return this.state?.chats.find(chat => chat.id === this.chat);
  }

  get running(): boolean {
    return this.summary?.running ?? false;
  }

  /** The chat is a workflow's run that has not ended, so a prompt goes to its Main. */
  get inRun(): boolean {
    const { run, trusted } = this.summary ?? {};
    return !!run && !!trusted && run.status !== 'completed' && run.status !== 'cancelled';
  }

  connect(): void {
    if (this.context.localPath === this.path) {
      this.socket.idle &&= !this.context.model.getMetadata(STAMP);
      this.socket.connect();
    } else {
      this.update({
        problem: this.trans.__("The agent works only on notebooks among the Jupyter server's own files.")
      });
    }
  }

  /** Records are fetched only once somebody looks. */
  show(): void {
    if (!this.shown) {
      this.shown = true;
      void this.socket.wake();
      this.watch();
    }
  }

  update(change: Partial<Session>): void {
    Object.assign(this, change);
    this.changed.emit();
  }

  choose(chat: string | null): void {
    this.choice = chat;
    remember(this.path, { chat });
    this.update({ listsChats: false, revealed: null });
    this.open(chat);
  }

  reveal(address: StepAddress): void {
    const isIn = (state: NotebookState | null) => state?.chats.some(chat => chat.id === address.chat);
    void this.attempt(async () => {
      // The server may still be loading, or not have heard of a chat that the command line began.
      if (!isIn(this.state) && !isIn(await this.request<NotebookState>('GET', 'notebook'))) {
        throw new Error(this.trans.__('The chat that wrote this cell is not kept with this notebook.'));
      }
      this.choose(address.chat);
      this.update({ revealed: { ...address } });
    });
  }

  /** A request about the chat that is shown. */
  command(method: string, route: string, body?: unknown): Promise<boolean> {
    return this.attempt(() => this.request(method, `chats/${this.chat}/${route}`, body));
  }

  async fetchSteps(turn: Turn): Promise<void> {
    await this.attempt(async () => {
      const alone = new Transcript();
      alone.receive(await this.request<ChatRecords>('GET', `chats/${this.chat}/turns/${turn.number}`));
      turn.takeSteps(alone.turns[0]);
    });
    this.changed.emit();
  }

  /** Shows a failure in the panel. */
  async attempt(work: () => Promise<unknown>): Promise<boolean> {
    this.update({ error: '' });
    try {
      await work();
      return true;
    } catch (error) {
      const unreachable = error instanceof ServerConnection.NetworkError;
      this.update({
        error: unreachable ? this.trans.__('The Jupyter server cannot be reached.') : messageOf(error)
      });
      return false;
    }
  }

  receive(message: ServerMessage): void {
    switch (message.type) {
      case 'notebook':
        this.learn(message);
        break;
      case 'records':
        if (message.chat === this.chat) {
          this.transcript.receive(message);
        }
        break;
      case 'live':
        if (message.chat === this.chat) {
          this.transcript.stream(message);
        }
        break;
      case 'problem':
        // One that comes in place of the notebook's state lasts until a later connection succeeds.
        this[this.connected ? 'error' : 'problem'] = message.message;
        break;
      default:
        return this.projection.receive(message);
    }
    this.changed.emit();
  }

  disconnected(): void {
    this.projection.disconnected();
    this.update({ connected: false });
  }

  send(message: ClientMessage): void {
    this.socket.send(message);
  }

  isBeingEdited(cell: ICellModel): boolean {
    return this.views.some(({ content }) => content.mode === 'edit' && content.activeCell?.model === cell);
  }

  saveFailed(saveFailure: SaveFailure | null): void {
    if (saveFailure !== this.saveFailure) {
      this.update({ saveFailure });
    }
  }

  async request<T>(
    method: string,
    route: string,
    body?: unknown,
    query: Record<string, string> = {}
  ): Promise<T> {
    // A turn must find this tab there, or it would work on the file and miss what is unsaved.
    await this.socket.wake();
    return this.api<T>(method, about(this.path, route, query), body);
  }

  private learn(state: NotebookState): void {
    const isNew = state.id !== this.state?.id;
    const reconnected = !this.connected;
    state.chats.forEach(chat => (chat.title = withCellNumbers(this.trans, this.context.model, chat.title)));
    const wasListed = !!this.summary;
    Object.assign(this, { state, connected: true, problem: '' });
    if (isNew || reconnected) {
      this.outbox.confirm();
      this.projection.connected(state.id);
    }
    if ((isNew || wasListed) && this.choice && !state.chats.some(chat => chat.id === this.choice)) {
      this.choice = undefined;
    }
    const chat = this.choice === undefined ? (state.chats[0]?.id ?? null) : this.choice;
    if (chat !== this.chat) {
      this.open(chat);
    } else if (reconnected) {
      this.watch();
    }
  }

  private open(chat: string | null): void {
    if (chat !== this.chat) {
      this.update({ chat, transcript: new Transcript(), revealed: null });
      this.watch();
    }
  }

  private watch(): void {
    if (this.chat && this.shown && this.connected) {
      this.transcript.interrupt();
      this.send({ type: 'watch', chat: this.chat, after: this.transcript.seq, abridged: true });
    }
  }

  private moved(): void {
    const before = this.path;
    remember(before, { chat: undefined });
    this.update({ path: this.context.path });
    remember(this.path, { chat: this.choice });
    this.outbox.movedFrom(before);
    if (this.socket.wanted || this.problem) {
      this.connect();
    }
  }
}
