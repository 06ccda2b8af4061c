/** Renaming, exporting and deleting a chat. */

import { InputDialog } from '@jupyterlab/apputils';

import { about, respond } from '../api';
import type { Session } from '../chat/session';
import { download } from '../download';
import type { ChatSummary, Title } from '../wire';
import type { Services } from './context';
import { agrees } from './controls';

export async function renameChat({ trans }: Services, session: Session, chat: ChatSummary): Promise<void> {
  const { value: title } = await InputDialog.getText({
    title: trans.__('Rename the chat'),
    text: chat.title,
    okLabel: trans.__('Rename'),
    cancelLabel: trans.__('Cancel')
  });
  if (title?.trim()) {
    await session.attempt(() => session.request('PUT', `chats/${chat.id}/title`, { title } satisfies Title));
  }
}

export async function exportChat({ app }: Services, session: Session, chat: ChatSummary): Promise<void> {
  const route = about(session.path, `chats/${chat.id}/markdown`);
  const name =
    chat.title
      .match(/[\p{L}\p{N}]+/gu)
      ?.slice(0, 8)
      .join('-') ?? chat.id;
  await session.attempt(async () =>
    download(await respond(app.serviceManager.serverSettings, 'GET', route), `${name}.md`)
  );
}

export async function deleteChat({ trans }: Services, session: Session, chat: ChatSummary): Promise<void> {
  const body = trans.__(
    '“%1” will be erased, with the file versions that only it kept, its jobs’ logs and any work in a worktree that was not written back. Your cells and files stay, and so do its branches.',
    chat.title
  );
  if (await agrees(trans.__('Delete this chat for good?'), body, trans.__('Delete'))) {
    await session.attempt(() => session.request('DELETE', `chats/${chat.id}`));
  }
}
