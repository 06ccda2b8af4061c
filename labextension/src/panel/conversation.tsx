/** The scrolling story of a chat. It follows new content only while the user is at its end. */

import { closeIcon } from '@jupyterlab/ui-components';
import type { TranslationBundle } from '@jupyterlab/translation';
import React, { useLayoutEffect, useRef } from 'react';

import type { Turn } from '../chat/turn';
import { SetupCard } from '../models/setup';
import { useServices, useSession, useTrans } from './context';
import { ActionButton, IconButton, Latest, Notice } from './controls';
import { Message, Origin } from './prompt';
import { Draft } from './reply';
import { TurnView } from './turn';
import { Welcome } from './welcome';

const TURNS_A_PAGE = 12;
const NEAR_END_PIXELS = 24;

export function Conversation() {
  const { trans, models } = useServices();
  const { chat, transcript, running, revealed, summary } = useSession();
  const { turns, draft, waiting } = transcript;
  const last = turns.at(-1);
  const scroller = useRef<HTMLDivElement>(null);
  const follows = useRef(true);
  const lastTop = useRef(0);

  useLayoutEffect(() => {
    const node = scroller.current!;
    const observer = new ResizeObserver(
      () => follows.current && chat && node.scrollTo({ top: node.scrollHeight })
    );
    observer.observe(node);
    observer.observe(node.firstElementChild!);
    return () => observer.disconnect();
  }, [chat]);
  useLayoutEffect(() => {
    follows.current = !revealed;
    if (follows.current && last) {
      scroller.current!.scrollTo({ top: scroller.current!.scrollHeight });
    }
  }, [revealed, last]);

  const onScroll = () => {
    const { scrollTop, scrollHeight, clientHeight } = scroller.current!;
    const atEnd = scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS;
    follows.current = atEnd || (follows.current && scrollTop >= lastTop.current);
    lastTop.current = scrollTop;
  };
  // What the user has just opened must not scroll away from under them.
  const onClick = ({ target }: React.MouseEvent) => {
    follows.current &&= running || !(target as Element).closest('summary');
  };
  const thinks = running && !draft.text && !draft.reasoning && !last?.busy;

  return (
    <div
      className="oa-conversation"
      ref={scroller}
      onScroll={onScroll}
      onClick={onClick}
      role="region"
      aria-label={trans.__('Chat')}
      tabIndex={0}
    >
      <div>
        {summary?.trusted === false && (
          <Notice level="warning">
            {trans.__(
              'This history was not written by your installation. Do not take it on trust; none of it is applied to the notebook.'
            )}
          </Notice>
        )}
        {!chat && models.current !== null && <Welcome />}
        {transcript.origin && <Origin origin={transcript.origin} />}
        <Latest
          items={turns}
          page={TURNS_A_PAGE}
          earliest={transcript.firstWhole}
          pinned={revealed ? turns.findIndex(turn => turn.number === revealed.turn) : -1}
          label={hidden => trans._n('Show %1 earlier turn', 'Show earlier turns (%1)', hidden)}
        >
          {turn => (
            <TurnView
              key={turn.number}
              turn={turn}
              version={turn.version}
              isLast={turn === last}
              idle={!running}
              revealed={revealed?.turn === turn.number ? revealed : null}
            />
          )}
        </Latest>
        {(draft.text || draft.reasoning) && <Draft {...draft} />}
        {(waiting || thinks) && <p className="oa-waiting">{waiting || trans.__('Working…')}</p>}
        <Queue />
        {models.current === null && <SetupCard />}
        <div className="oa-announcer" role="status">
          {announcement(trans, last)}
        </div>
      </div>
    </div>
  );
}

/** For screen readers: the moments that need the user, and not every word of a stream. */
function announcement(trans: TranslationBundle, turn: Turn | undefined): string {
  const [asked] = turn?.questions.values() ?? [];
  if (asked) {
    return trans.__('The agent asks: %1', asked.question.title);
  }
  return turn?.end ? trans.__('The turn has ended.') : '';
}

function Queue() {
  const trans = useTrans();
  const session = useSession();
  const { queue, steering } = session.transcript;
  const actions = (id: string, text: string) => (
    <>
      <span className="oa-quiet">{session.running ? trans.__('Queued') : trans.__('Not sent')}</span>
      {!session.running && (
        <ActionButton look="link" onClick={() => session.outbox.prompt(text, { id })}>
          {trans.__('Send now')}
        </ActionButton>
      )}
      <IconButton
        icon={closeIcon}
        label={trans.__('Remove from the queue')}
        onClick={() => void session.command('DELETE', `prompts/${encodeURIComponent(id)}`)}
      />
    </>
  );
  return (
    <>
      {[...queue].map(([id, text]) => (
        <div key={id} className="oa-queued">
          <Message text={text} id={id} />
          <div className="oa-actions">
            {steering.has(id) ? (
              <span className="oa-quiet">{trans.__('The agent reads this at its next step')}</span>
            ) : (
              actions(id, text)
            )}
          </div>
        </div>
      ))}
    </>
  );
}
