/** A turn: the prompt, the story of its steps, and how it ended. */

import React, { memo, useEffect } from 'react';

import type { StepAddress } from '../chat/session';
import type { Entry, Turn } from '../chat/turn';
import { Children } from '../children/tree';
import type { Compacted } from '../wire';
import { RunEntry } from '../workflow/run';
import { AnswerCard } from './answer';
import { Approval } from './approval';
import { Code } from './code';
import { useSession, useTrans } from './context';
import { ActionButton, Fold, Latest, Notice } from './controls';
import { Revision, StopNotice, TurnFooter } from './ending';
import { FiguresContext, NO_FIGURES } from './figures';
import { count } from './format';
import { Markdown } from './markdown';
import { Message, TurnPrompt } from './prompt';
import { Reply } from './reply';
import { Step } from './step';

const ENTRIES_A_PAGE = 40;

interface TurnProps {
  turn: Turn;
  /** The turn changes in place; this tells `memo` that it did. */
  version: number;
  isLast: boolean;
  idle: boolean;
  revealed: StepAddress | null;
}

export const TurnView = memo(function TurnView({ turn, isLast, idle, revealed }: TurnProps) {
  const trans = useTrans();
  const session = useSession();
  const { entries, end } = turn;
  useEffect(() => void (turn.lacksSteps && session.fetchSteps(turn)), [session, turn]);
  const pinned = revealed
    ? entries.findIndex(entry => 'step' in entry && entry.step === revealed.step && entry.type === 'action')
    : -1;
  const closing = end && !end.completion ? entries.findLast(entry => entry.type === 'replied') : undefined;
  const show = (entry: Entry, index: number) => {
    switch (entry.type) {
      case 'action':
        return <Step key={index} action={entry} revealed={index === pinned ? revealed : null} />;
      case 'steering':
        return <Message key={index} text={entry.text} id={entry.id} />;
      case 'noted':
        return <Notice key={index}>{entry.text}</Notice>;
      case 'hop_started':
      case 'hop_ended':
      case 'run_signalled':
        return <RunEntry key={index} event={entry} />;
      case 'compacted':
        return <Compaction key={index} event={entry} />;
      case 'replied':
        return (
          <FiguresContext.Provider key={index} value={entry === closing ? end!.figures : NO_FIGURES}>
            <Reply replied={entry} />
          </FiguresContext.Provider>
        );
    }
  };
  return (
    <article className="oa-turn" data-stop={end?.stop_reason}>
      <TurnPrompt turn={turn} revealed={revealed} />
      {turn.briefing && (
        <Fold className="oa-briefing" summary={trans.__('What was sent')}>
          <Code source={turn.briefing} />
        </Fold>
      )}
      {turn.lacksSteps && (
        <ActionButton look="link" onClick={() => session.fetchSteps(turn)}>
          {trans.__('Show the steps')}
        </ActionButton>
      )}
      <Latest
        items={entries}
        page={ENTRIES_A_PAGE}
        pinned={pinned}
        label={() => trans.__('Show earlier steps')}
      >
        {show}
      </Latest>
      <Children items={turn.children} turn={turn.number} />
      {turn.trusted &&
        [...turn.questions].map(([id, { question }]) => <Approval key={id} question={question} />)}
      {end?.completion && (
        <FiguresContext.Provider value={end.figures}>
          <AnswerCard completion={end.completion} />
        </FiguresContext.Provider>
      )}
      {end && <StopNotice turn={turn} end={end} isLast={isLast && idle} />}
      {turn.revisions.map((revision, index) => (
        <Revision key={index} revision={revision} />
      ))}
      {end && <TurnFooter turn={turn} idle={idle} />}
    </article>
  );
});

function Compaction({ event }: { event: Compacted }) {
  const summary = useTrans().__(
    'History compacted: %1 → %2 tokens',
    count(event.tokens_before),
    count(event.tokens_after)
  );
  return (
    <Fold className="oa-compaction" summary={summary}>
      <Markdown text={event.handoff} />
    </Fold>
  );
}
