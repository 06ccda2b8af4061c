/** A notebook's chats: the switcher above the conversation, and the list to search and manage them. */

import { Time } from '@jupyterlab/coreutils';
import { closeIcon, deleteIcon, downloadIcon, editIcon, searchIcon } from '@jupyterlab/ui-components';
import React, { useEffect, useState } from 'react';

import type { ChatSummary, Hit } from '../wire';
import { deleteChat, exportChat, renameChat } from './chatActions';
import { useServices, useSession, useTrans } from './context';
import { ActionButton, Failure, IconButton } from './controls';
import { shortfall } from './ending';
import { Filter } from './fields';
import { isEscape } from './keys';
import { useLoaded } from './requests';

const TYPING_PAUSE_MS = 150;
const LONGEST_SEARCH = 200;

function useStatus(): (chat: ChatSummary) => string {
  const trans = useTrans();
  return ({ question, running, task_status }) =>
    question
      ? trans.__('Needs an answer')
      : running
        ? trans.__('Running')
        : (shortfall(trans, task_status) ?? '');
}

/** Stop, for wherever the input box does not offer it. A notebook has one turn at a time. */
export function RunningChat() {
  const trans = useTrans();
  const session = useSession();
  const status = useStatus();
  const chat = session.state?.chats.find(chat => chat.running);
  if (!chat) {
    return null;
  }
  const show = () => {
    session.choose(chat.id);
    session.inputWanted.emit();
  };
  return (
    <div className="oa-running" role="group" aria-label={trans.__('Running turn')}>
      <button type="button" className="oa-chat-open" title={trans.__('Show this chat')} onClick={show}>
        <strong>{chat.title}</strong>
        <span className="oa-quiet">{status(chat)}</span>
      </button>
      <ActionButton onClick={() => session.attempt(() => session.request('POST', `chats/${chat.id}/stop`))}>
        {trans.__('Stop')}
      </ActionButton>
    </div>
  );
}

export function ChatSwitcher() {
  const trans = useTrans();
  const session = useSession();
  const status = useStatus();
  const chats = session.state?.chats ?? [];
  return chats.length ? (
    <div className="oa-chat-bar">
      <select
        className="oa-chats"
        aria-label={trans.__('Chats of this notebook')}
        value={session.chat ?? ''}
        onChange={event => session.choose(event.target.value || null)}
      >
        {!session.summary && <option value={session.chat ?? ''}>{trans.__('New chat')}</option>}
        {chats.map(chat => (
          <option key={chat.id} value={chat.id}>
            {status(chat) && chat.id !== session.chat
              ? trans.__('%1 (%2)', chat.title, status(chat))
              : chat.title}
          </option>
        ))}
      </select>
      <IconButton
        icon={searchIcon}
        label={trans.__('Search and manage chats')}
        onClick={() => session.update({ listsChats: true })}
      />
    </div>
  ) : null;
}

export function ChatList() {
  const trans = useTrans();
  const session = useSession();
  const [typed, setTyped] = useState('');
  const close = () => session.update({ listsChats: false });
  const onKeyDown = (event: React.KeyboardEvent) => isEscape(event) && close();

  // The server then hears of the chats that the command line has begun.
  useEffect(() => void session.attempt(() => session.request('GET', 'notebook')), [session]);
  const words = typed.trim();
  const search = async () => {
    const hits = words ? await session.request<Hit[]>('GET', 'chats', undefined, { q: words }) : [];
    return { words: words.toLowerCase(), hits: new Map(hits.map(hit => [hit.chat, hit])) };
  };
  const { value: found, error } = useLoaded(session.path, search, {
    when: [words],
    delayMs: TYPING_PAUSE_MS
  });
  const chats = (session.state?.chats ?? []).filter(
    chat => !found || found.hits.has(chat.id) || chat.title.toLowerCase().includes(found.words)
  );
  return (
    <>
      <div className="oa-chat-bar oa-mod-search" onKeyDown={onKeyDown}>
        <Filter
          label={trans.__('Search chats')}
          autoFocus
          maxLength={LONGEST_SEARCH}
          value={typed}
          onChange={setTyped}
        />
        <IconButton icon={closeIcon} label={trans.__('Back to the chat')} onClick={close} />
      </div>
      <Failure error={error} />
      <ul className="oa-chat-list" onKeyDown={onKeyDown}>
        {chats.map(chat => (
          <ChatRow key={chat.id} chat={chat} hit={found?.hits.get(chat.id)} />
        ))}
        {!chats.length && <li className="oa-quiet">{trans.__('No chats found.')}</li>}
      </ul>
    </>
  );
}

function ChatRow({ chat, hit }: { chat: ChatSummary; hit: Hit | undefined }) {
  const services = useServices();
  const session = useSession();
  const { trans } = services;
  const status = useStatus()(chat);
  const open = () =>
    hit ? session.reveal({ chat: chat.id, turn: hit.turn, step: 0 }) : session.choose(chat.id);
  return (
    <li aria-current={chat.id === session.chat}>
      <button type="button" className="oa-chat-open" title={chat.title} onClick={open}>
        <strong>{chat.title}</strong>
        {hit && (
          <span className="oa-quiet">
            {hit.before}
            <mark>{hit.match}</mark>
            {hit.after}
          </span>
        )}
      </button>
      <div className="oa-actions" role="group" aria-label={chat.title}>
        <span className="oa-quiet">{status || Time.formatHuman(new Date(chat.updated * 1000))}</span>
        <IconButton
          icon={editIcon}
          label={trans.__('Rename')}
          onClick={() => void renameChat(services, session, chat)}
        />
        <IconButton
          icon={downloadIcon}
          label={trans.__('Export as Markdown')}
          onClick={() => void exportChat(services, session, chat)}
        />
        <IconButton
          icon={deleteIcon}
          label={trans.__('Delete')}
          onClick={() => void deleteChat(services, session, chat)}
        />
      </div>
    </li>
  );
}
