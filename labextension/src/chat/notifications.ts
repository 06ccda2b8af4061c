/** Tells the user when a turn that they are not watching ends or needs an answer. */

import { Notification as Toast } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';

import type { Services } from '../panel/context';
import { heading, shortfall } from '../panel/ending';
import type { ChatSummary, NotebookState } from '../wire';
import type { Session } from './session';

const SHOWN_MS = 15_000;
const CLOSED_POLL_MS = 2000;

export interface Stage {
  shows(session: Session, chat: string): boolean;
  /** Whether the notebook has been opened again, and so has another session. */
  isOpen(path: string): boolean;
  show(path: string, chat: string): Promise<void>;
}

export class Notifier {
  private known = new Map<string, ChatSummary>();
  private toasts = new Map<string, string>();

  constructor(
    private services: Services,
    private session: Session,
    private stage: Stage
  ) {
    session.changed.connect(() => this.hear(session.state?.chats ?? []));
    session.context.disposed.connect(() => this.pollSoon());
  }

  private hear(chats: readonly ChatSummary[]): void {
    const { trans } = this.services;
    const name = PathExt.basename(this.session.path);
    for (const chat of chats) {
      const before = this.known.get(chat.id);
      if (before?.question && before.question !== chat.question) {
        this.dismiss(chat.id);
      }
      if (chat.question && before && before.question !== chat.question) {
        this.tell(chat, 'warning', trans.__('The agent needs your answer in %1', name));
      } else if (chat.ending && before?.ending === null && chat.ending !== 'cancelled') {
        const trouble = heading(trans, chat.ending) ?? shortfall(trans, chat.task_status);
        const done = trans.__('The agent has finished in %1', name);
        this.tell(chat, trouble ? 'error' : 'success', trouble ? trans.__('%1: %2', name, trouble) : done);
      }
    }
    this.known = new Map(chats.map(chat => [chat.id, chat]));
  }

  private tell(chat: ChatSummary, type: Toast.TypeOptions, message: string): void {
    const show = () => void this.stage.show(this.session.path, chat.id);
    if (!document.hasFocus() && window.Notification?.permission === 'granted') {
      new Notification(message, { body: chat.title, tag: chat.id }).onclick = () => {
        window.focus();
        show();
      };
    }
    if (!this.stage.shows(this.session, chat.id)) {
      this.dismiss(chat.id);
      const actions = [{ label: this.services.trans.__('Show'), caption: chat.title, callback: show }];
      const autoClose = chat.question ? false : SHOWN_MS;
      this.toasts.set(chat.id, Toast.emit(message, type, { actions, autoClose }));
    }
  }

  private dismiss(chat: string): void {
    const toast = this.toasts.get(chat);
    if (toast) {
      Toast.dismiss(toast);
      this.toasts.delete(chat);
    }
  }

  /** A turn goes on after its notebook is closed, and the socket does not. */
  private pollSoon(): void {
    if ([...this.known.values()].some(chat => chat.running)) {
      window.setTimeout(() => void this.poll(), CLOSED_POLL_MS);
    }
  }

  private async poll(): Promise<void> {
    if (this.stage.isOpen(this.session.path)) {
      return [...this.toasts.keys()].forEach(chat => this.dismiss(chat));
    }
    const state = await this.session.request<NotebookState>('GET', 'notebook').catch(() => null);
    this.hear(state?.chats ?? []);
    this.pollSoon();
  }
}
