/** Holds the writer's lease for an open notebook: applies the ledger's changes, saves, and says so. */

import type { ICellModel } from '@jupyterlab/cells';
import type { Contents } from '@jupyterlab/services';

import { messageOf } from '../api';
import type { Changes, ClientMessage, FileSaved, Lease, OutputsStreamed, ReadCells, Record } from '../wire';
import { keepIds } from './cells';
import { CellWriter } from './changes';
import { MergedFile, type FileOwner, type NotebookContext, type NotebookFile } from './file';
import { readCells } from './read';
import { SharedFile } from './shared';
import { seqOf, STAMP, stampOf, type Stamp } from './stamp';

type DocumentMessage = Lease | Changes | OutputsStreamed | FileSaved | ReadCells;

/** Less than a frame. A quick cell is then drawn once, with its output, which is sooner than drawing it twice. */
const WAIT_FOR_OUTPUT_MS = 12;
const SAVE_AFTER_MS = 300;
const LONGEST_SAVE_DELAY_MS = 5000;
/** A large notebook is saved less often, so that saving takes at most this share of the time. */
const SAVING_SHARE = 0.2;

export interface ProjectionOwner {
  send(message: ClientMessage): void;
  isBeingEdited(cell: ICellModel): boolean;
  /** Why the agent's changes are not in the file; `null` once they are. */
  saveFailed(failure: SaveFailure | null): void;
}

export type SaveFailure = { cause: 'conflict' } | { cause: 'error'; message: string };

export class Projection implements FileOwner {
  private file: NotebookFile;
  private cells: CellWriter;
  private notebookId = '';
  private writer = false;
  private savedSeq = 0;
  private applied: Record[] = [];
  private inbox = Promise.resolve();
  private endWait?: () => void;
  /** Counts connections, so that what waits in the inbox from an earlier one is dropped. */
  private connection = 0;
  private saveTimer?: number;
  private saveDelay = SAVE_AFTER_MS;

  constructor(
    private context: NotebookContext,
    contents: Contents.IManager,
    private owner: ProjectionOwner
  ) {
    this.file = new (context.model.collaborative ? SharedFile : MergedFile)(context, contents, this);
    this.cells = new CellWriter(context.model, cell => owner.isBeingEdited(cell));
  }

  connected(notebookId: string): void {
    if (notebookId !== this.notebookId) {
      [this.notebookId, this.savedSeq, this.applied] = [notebookId, 0, []];
    }
    this.owner.send({ type: 'claim', focused: document.hasFocus() });
  }

  disconnected(): void {
    this.connection++;
    this.stopWriting();
  }

  focused(): void {
    if (!this.writer) {
      this.owner.send({ type: 'claim', focused: true });
    } else if (!this.context.model.collaborative) {
      void this.catchUp();
    }
  }

  /** In order: the changes that follow a lease wait until the file has been taken in. */
  receive(message: DocumentMessage): void {
    const { connection } = this;
    this.endWait?.();
    if (message.type === 'changes' && message.records.at(-1)?.event.type === 'cell_started') {
      const wait = new Promise<void>(resolve =>
        window.setTimeout((this.endWait = resolve), WAIT_FOR_OUTPUT_MS)
      );
      this.inbox = this.inbox.then(() => wait);
    }
    this.inbox = this.inbox
      .then(() => (connection === this.connection ? this.handle(message) : undefined))
      .catch((error: unknown) => this.fail(error));
  }

  unsaved(): readonly Record[] {
    return this.applied;
  }

  saved(stamp: Stamp | null): void {
    const seq = seqOf(stamp, this.notebookId);
    this.forgetUpTo(seq);
    this.owner.send({ type: 'saved', seq });
    this.owner.saveFailed(null);
  }

  reloaded(): void {
    this.owner.saveFailed(null);
    if (this.writer) {
      this.apply(this.applied);
    }
  }

  private async handle(message: DocumentMessage): Promise<void> {
    switch (message.type) {
      case 'lease':
        return message.writer ? this.takeLease(message.saved) : this.giveUpLease();
      case 'changes':
        return this.apply(message.records);
      case 'outputs_streamed':
        return this.writer ? this.cells.stream(message) : undefined;
      case 'file_saved':
        return this.context.model.collaborative ? undefined : this.catchUp();
      case 'read':
        keepIds(this.context.model);
        return this.owner.send({
          type: 'cells',
          id: message.id,
          cells: readCells(this.context.model, message)
        });
    }
  }

  private async takeLease(saved: number): Promise<void> {
    const { connection } = this;
    await this.catchUp();
    if (connection === this.connection) {
      this.writer = true;
      this.forgetUpTo(saved);
      if (this.heldSeq > saved) {
        this.saveSoon();
      }
    }
  }

  private async giveUpLease(): Promise<void> {
    const wasWriter = this.writer;
    this.stopWriting();
    // Unsaved typing goes along too, or the next writer would show the agent a stale notebook.
    if (wasWriter && (this.heldSeq > this.savedSeq || (this.heldSeq && this.context.model.dirty))) {
      await this.save();
    }
    this.owner.send({ type: 'release' });
  }

  private stopWriting(): void {
    this.writer = false;
    window.clearTimeout(this.saveTimer);
    this.saveTimer = undefined;
    if (!this.context.isDisposed) {
      this.cells.abandon();
    }
  }

  private get heldSeq(): number {
    return seqOf(stampOf({ [STAMP]: this.context.model.getMetadata(STAMP) as unknown }), this.notebookId);
  }

  private apply(records: readonly Record[]): void {
    const held = Math.max(this.heldSeq, this.savedSeq);
    const fresh = records.filter(record => record.seq > held);
    if (!fresh.length) {
      return;
    }
    const { model } = this.context;
    keepIds(model);
    fresh.forEach(record => this.cells.apply(record.event));
    model.setMetadata(STAMP, { id: this.notebookId, seq: fresh.at(-1)!.seq });
    this.applied = [...this.applied.filter(record => record.seq <= held), ...fresh];
    this.saveSoon();
  }

  private forgetUpTo(seq: number): void {
    this.savedSeq = Math.max(this.savedSeq, seq);
    this.applied = this.applied.filter(record => record.seq > this.savedSeq);
  }

  private saveSoon(): void {
    this.saveTimer ??= window.setTimeout(() => {
      const timer = this.saveTimer;
      // The user may have saved meanwhile, and what they have typed since is theirs to save.
      void (this.heldSeq > this.savedSeq ? this.save() : Promise.resolve(true)).then(done => {
        if (timer === this.saveTimer) {
          this.saveTimer = undefined;
          this.saveDelay = done ? this.saveDelay : LONGEST_SAVE_DELAY_MS;
          if (this.heldSeq > this.savedSeq) {
            this.saveSoon();
          }
        }
      });
    }, this.saveDelay);
  }

  private async save(): Promise<boolean> {
    const started = performance.now();
    try {
      if (await this.file.save()) {
        const delay = (performance.now() - started) / SAVING_SHARE;
        this.saveDelay = Math.min(Math.max(delay, SAVE_AFTER_MS), LONGEST_SAVE_DELAY_MS);
        return true;
      }
      this.owner.saveFailed({ cause: 'conflict' });
    } catch (error) {
      this.fail(error);
    }
    return false;
  }

  private async catchUp(): Promise<void> {
    // The next save tries again, and reports what stands in its way.
    await this.file
      .catchUp()
      .catch((error: unknown) => console.warn('Could not read the notebook file', error));
  }

  private fail(error: unknown): void {
    console.error(error);
    this.owner.saveFailed({ cause: 'error', message: messageOf(error) });
  }
}
