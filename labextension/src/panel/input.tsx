/** The text box: completions, earlier messages and pasted images. */

import React, { useEffect, useLayoutEffect, useReducer, useRef, useState } from 'react';

import { MOST_IMAGES, prepareImage } from '../chat/images';
import type { Session } from '../chat/session';
import { slashCommands, useOffers, type Offer } from './completions';
import { useServices, useSession, type Services } from './context';
import { isComposing, isPlainEnter } from './keys';
import { Thumbnails } from './prompt';

const MENU = 'openai4s-offers';

/** Sends the text, or runs the command that it is. */
export function submit(services: Services, session: Session, steers: boolean): void {
  const command = slashCommands(services, session).find(({ name }) => name === session.outbox.text.trim());
  if (command) {
    session.outbox.type('');
    command.run?.();
  } else {
    void session.outbox.submit(steers);
  }
  session.inputWanted.emit();
}

export function Input() {
  const services = useServices();
  const session = useSession();
  const { trans } = services;
  const { outbox, running } = session;
  const { text, images } = outbox;
  const input = useRef<HTMLTextAreaElement>(null);
  // At once, not at the next frame: React would put the old text back and move the cursor.
  const [, render] = useReducer((count: number) => count + 1, 0);
  /** Where the user has just typed; only there is anything offered. */
  const [typedAt, setTypedAt] = useState<{ text: string; cursor: number } | null>(null);
  const [active, setActive] = useState(0);
  const recalled = useRef(-1);
  const cursor = typedAt?.text === text ? typedAt.cursor : 0;
  const { start, offers } = useOffers(text.slice(0, cursor));
  const chosen = Math.min(active, offers.length - 1);

  useLayoutEffect(() => {
    const node = input.current!;
    node.style.height = 'auto';
    node.style.height = node.scrollHeight ? `${node.scrollHeight}px` : '';
  }, [text]);
  useEffect(() => {
    const focus = () => {
      render();
      input.current?.focus();
    };
    if (document.activeElement?.matches('.oa-panel')) {
      focus();
    }
    session.inputWanted.connect(focus);
    return () => void session.inputWanted.disconnect(focus);
  }, [session]);
  useEffect(
    () => void document.getElementById(`${MENU}-${chosen}`)?.scrollIntoView({ block: 'nearest' }),
    [chosen]
  );

  const typed = ({ value, selectionStart }: HTMLTextAreaElement) => {
    outbox.type(value);
    setTypedAt({ text: value, cursor: selectionStart });
    setActive(0);
  };
  const accept = (offer: Offer) => {
    input.current!.setRangeText(offer.text, start, cursor, 'end');
    typed(input.current!);
    offer.run?.();
  };
  /** Only from an empty box or an unchanged earlier message, so that no typing is replaced. */
  const recall = (step: 1 | -1): boolean => {
    const { said } = session.transcript;
    const { selectionStart } = input.current!;
    const at = text ? (said[recalled.current] === text ? recalled.current : NaN) : said.length;
    const beyond = step < 0 ? text.slice(0, selectionStart) : text.slice(selectionStart);
    if (beyond.includes('\n') || !(at + step >= 0 && at + step <= said.length)) {
      return false;
    }
    recalled.current = at + step;
    outbox.type(said[at + step] ?? '');
    render();
    return true;
  };
  const handles = (event: React.KeyboardEvent): boolean => {
    const step = event.key === 'ArrowUp' ? -1 : event.key === 'ArrowDown' ? 1 : 0;
    if (isComposing(event) || event.shiftKey) {
      return false;
    } else if (offers.length && step) {
      setActive((chosen + step + offers.length) % offers.length);
    } else if (offers.length && ['Enter', 'Tab'].includes(event.key) && !event.altKey) {
      accept(offers[chosen]);
    } else if (offers.length && event.key === 'Escape') {
      setTypedAt(null);
    } else if (isPlainEnter(event) && !text && !event.repeat) {
      document.querySelector<HTMLElement>('.oa-approval .oa-actions button')?.focus();
    } else if (isPlainEnter(event)) {
      submit(services, session, !event.altKey);
    } else {
      return step !== 0 && recall(step);
    }
    return true;
  };
  const attach = (event: React.SyntheticEvent, data: DataTransfer) => {
    // A spreadsheet puts a picture of the copied cells beside their text.
    if (
      data.files.length &&
      !(event.type === 'paste' && data.types.includes('text/html') && data.getData('text'))
    ) {
      event.preventDefault();
      const chosen = [...data.files];
      void session.attempt(async () => {
        for (const file of chosen) {
          const image = await prepareImage(trans, file);
          if (outbox.images.length >= MOST_IMAGES) {
            throw new Error(trans.__('A message can have at most %1 images.', MOST_IMAGES));
          }
          outbox.attach([...outbox.images, image]);
        }
      });
    }
  };

  return (
    <>
      {offers.length > 0 && (
        <ul
          id={MENU}
          className="oa-menu oa-offers"
          role="listbox"
          onMouseDown={event => event.preventDefault()}
        >
          {offers.map((offer, index) => (
            <li
              key={index}
              id={`${MENU}-${index}`}
              role="option"
              aria-selected={index === chosen}
              title={offer.detail}
              onClick={() => accept(offer)}
            >
              <strong>{offer.name}</strong> <span className="oa-quiet">{offer.detail}</span>
            </li>
          ))}
        </ul>
      )}
      {images.length > 0 && (
        <Thumbnails
          images={images}
          onRemove={gone => outbox.attach(images.filter(image => image !== gone))}
        />
      )}
      <textarea
        ref={input}
        rows={2}
        aria-label={trans.__('Message to the agent')}
        aria-autocomplete="list"
        aria-controls={offers.length ? MENU : undefined}
        aria-activedescendant={offers.length ? `${MENU}-${chosen}` : undefined}
        placeholder={
          session.inRun
            ? trans.__('Write to Main…')
            : running
              ? trans.__('Steer the running turn…')
              : trans.__('Ask about this notebook. @ to mention, / for commands')
        }
        value={text}
        onKeyDown={event => handles(event) && event.preventDefault()}
        onChange={event => typed(event.target)}
        onSelect={({ currentTarget }) =>
          setTypedAt(at => (at?.cursor === currentTarget.selectionStart ? at : null))
        }
        onBlur={() => setTypedAt(null)}
        onPaste={event => attach(event, event.clipboardData)}
        onDragOver={event => event.dataTransfer.types.includes('Files') && event.preventDefault()}
        onDrop={event => attach(event, event.dataTransfer)}
      />
    </>
  );
}
