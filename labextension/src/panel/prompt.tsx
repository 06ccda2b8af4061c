/** The user's messages: shown with their mentions and images, and edited into a branch. */

import { closeIcon, editIcon } from '@jupyterlab/ui-components';
import React, { useEffect, useRef } from 'react';

import { imageUrl } from '../chat/images';
import { CELL_MENTION, indexOfMentioned } from '../chat/mentions';
import type { StepAddress } from '../chat/session';
import type { Turn } from '../chat/turn';
import { useKept } from '../storage';
import type { Branched, Image } from '../wire';
import { useServices, useSession, useTrans } from './context';
import { ActionButton, IconButton, Latest, Notice } from './controls';
import { isEscape, isPlainEnter } from './keys';
import { Markdown } from './markdown';
import { showCell } from './navigate';

const PASSAGES_A_PAGE = 12;

export function Message({ text, id }: { text: string; id?: string }) {
  const images = useSession().transcript.images.get(id ?? '');
  return (
    <div className="oa-prompt">
      {text
        .split(CELL_MENTION)
        .map((part, index) => (index % 2 ? <CellLink key={index} start={part} /> : part))}
      {images && <Thumbnails images={images} />}
    </div>
  );
}

function CellLink({ start }: { start: string }) {
  const services = useServices();
  const session = useSession();
  const notebook = session.context.model;
  const index = indexOfMentioned(notebook, start);
  if (index < 0) {
    return <>@cell:{start}</>;
  }
  const { id } = notebook.cells.get(index);
  return (
    <button type="button" className="oa-mention" onClick={() => showCell(services, session, id)}>
      {services.trans.__('cell %1', index + 1)}
    </button>
  );
}

export function Thumbnails({ images, onRemove }: { images: Image[]; onRemove?: (image: Image) => void }) {
  const trans = useTrans();
  return (
    <div className="oa-thumbnails">
      {images.map((image, index) => (
        <span key={index}>
          <img src={imageUrl(image)} alt={trans.__('Image %1', index + 1)} />
          {onRemove && (
            <IconButton
              icon={closeIcon}
              label={trans.__('Remove image %1', index + 1)}
              onClick={() => onRemove(image)}
            />
          )}
        </span>
      ))}
    </div>
  );
}

export function TurnPrompt({ turn, revealed }: { turn: Turn; revealed: StepAddress | null }) {
  const trans = useTrans();
  const session = useSession();
  const { prompt, prompt_id } = turn.start;
  const [edited, setEdited] = useKept<string>(`branch ${session.chat} ${turn.number}`);
  const [fewer, setImages] = useKept<Image[]>(`branch images ${session.chat} ${turn.number}`);
  const images = fewer ?? session.transcript.images.get(prompt_id) ?? [];
  const editPressed = useRef(false);
  const node = useRef<HTMLDivElement>(null);
  useEffect(() => void (revealed?.step === 0 && node.current?.scrollIntoView()), [revealed]);

  if (edited === null) {
    return (
      <div className="oa-asked" ref={node}>
        <Message text={prompt} id={prompt_id} />
        {turn.trusted && !session.summary?.run && (
          <IconButton
            icon={editIcon}
            label={trans.__('Edit and branch from here')}
            onClick={() => {
              editPressed.current = true;
              setEdited(prompt);
            }}
          />
        )}
      </div>
    );
  }
  const close = () => {
    setEdited(null);
    setImages(null);
  };
  const branch = async () => {
    const posture = session.summary?.posture ?? null;
    if (
      await session.outbox.prompt(edited, { chat: session.chat, instead_of: turn.number, posture, images })
    ) {
      close();
    }
  };
  const onKeyDown = (event: React.KeyboardEvent) => {
    if (isEscape(event)) {
      close();
    } else if (isPlainEnter(event) && edited.trim()) {
      event.preventDefault();
      node.current?.querySelector<HTMLElement>('.oa-mod-primary')?.click();
    }
  };
  return (
    <div className="oa-editing" ref={node}>
      <textarea
        className="oa-input"
        autoFocus={editPressed.current}
        rows={Math.min(10, edited.split('\n').length + 2)}
        aria-label={trans.__('Edited message')}
        value={edited}
        onFocus={({ target }) => target.setSelectionRange(target.value.length, target.value.length)}
        onChange={event => setEdited(event.target.value)}
        onKeyDown={onKeyDown}
      />
      <Thumbnails images={images} onRemove={gone => setImages(images.filter(image => image !== gone))} />
      <p className="oa-quiet">
        {trans.__(
          'Starts a new chat from this point. This chat, the cells, files and variables stay as they are.'
        )}
      </p>
      <div className="oa-actions">
        <ActionButton look="primary" disabled={!edited.trim()} onClick={branch}>
          {trans.__('Branch')}
        </ActionButton>
        <ActionButton onClick={close}>{trans.__('Cancel')}</ActionButton>
      </div>
    </div>
  );
}

/** What a branch has from the chat that it came from. */
export function Origin({ origin: { chat, turn, earlier } }: { origin: Branched }) {
  const trans = useTrans();
  const session = useSession();
  const source = session.state?.chats.find(other => other.id === chat);
  return (
    <section className="oa-origin">
      <Latest
        items={earlier}
        page={PASSAGES_A_PAGE}
        pinned={-1}
        label={() => trans.__('Show earlier messages')}
      >
        {({ by, text }, index) =>
          by === 'user' ? <Message key={index} text={text} /> : <Markdown key={index} text={text} />
        }
      </Latest>
      <Notice>
        {source ? (
          <ActionButton look="link" onClick={() => session.reveal({ chat, turn, step: 0 })}>
            {trans.__('Branched from “%1”', source.title)}
          </ActionButton>
        ) : (
          <span className="oa-quiet">{trans.__('Branched from a chat that has been deleted')}</span>
        )}
      </Notice>
    </section>
  );
}
