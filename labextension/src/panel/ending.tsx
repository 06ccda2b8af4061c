/** What follows a turn's steps: why it stopped, and what the user can do with it. */

import type { TranslationBundle } from '@jupyterlab/translation';
import React from 'react';

import type { Turn } from '../chat/turn';
import type { Completion, TurnEnded, TurnRevised } from '../wire';
import { useSession, useTrans } from './context';
import { ActionButton, Bullets, Notice } from './controls';
import { duration, spent } from './format';

export function heading(trans: TranslationBundle, reason: TurnEnded['stop_reason']): string | undefined {
  const headings: { [Reason in typeof reason]?: string } = {
    cancelled: trans.__('Stopped'),
    interrupted: trans.__('Interrupted'),
    max_steps: trans.__('Step limit reached'),
    no_progress: trans.__('No progress'),
    model_error: trans.__('The model did not answer'),
    quota: trans.__('Quota reached')
  };
  return headings[reason];
}

/** Nothing for a task that is done. */
export function shortfall(
  trans: TranslationBundle,
  status?: Completion['task_status'] | null
): string | undefined {
  return {
    completed: undefined,
    partial: trans.__('Partly done'),
    blocked: trans.__('Blocked'),
    failed: trans.__('Failed')
  }[status ?? 'completed'];
}

export function StopNotice({ turn, end, isLast }: { turn: Turn; end: TurnEnded; isLast: boolean }) {
  const trans = useTrans();
  const session = useSession();
  const title = heading(trans, end.stop_reason);
  const failed = end.stop_reason === 'model_error' || end.stop_reason === 'quota';
  if (!title) {
    return null;
  }
  return (
    <Notice level={failed ? 'error' : end.stop_reason === 'cancelled' ? 'info' : 'warning'}>
      <strong>{title}</strong>
      {end.message.replace(/\.$/, '') !== title && <p>{end.message}</p>}
      {isLast && turn.trusted && !turn.isLeg && (
        <ActionButton
          onClick={() => session.outbox.prompt(failed ? turn.start.prompt : trans.__('Continue'))}
        >
          {failed ? trans.__('Retry') : trans.__('Continue')}
        </ActionButton>
      )}
    </Notice>
  );
}

export function Revision({ revision: { how, done, left } }: { revision: TurnRevised }) {
  const trans = useTrans();
  return (
    <Notice>
      <strong>{how === 'undo' ? trans.__('Undone') : trans.__('Tidied')}</strong>
      {done.length ? <Bullets items={done} /> : <p>{trans.__('Nothing was changed.')}</p>}
      {left.length > 0 && <div className="oa-label">{trans.__('Left as it is')}</div>}
      <Bullets items={left} />
    </Notice>
  );
}

export function TurnFooter({ turn, idle }: { turn: Turn; idle: boolean }) {
  const trans = useTrans();
  const session = useSession();
  const revisable = idle && turn.trusted && !turn.revisions.some(revision => revision.how === 'undo');
  const revise = (how: TurnRevised['how']) => session.command('POST', `turns/${turn.number}/${how}`);
  return (
    <footer className="oa-turn-footer">
      <span title={turn.start.model}>
        {duration(trans, (turn.ended ?? turn.started) - turn.started)}
        {turn.usage.requests > 0 && ` · ${spent(trans, turn.usage)}`}
      </span>
      <span className="oa-actions">
        {revisable && (turn.changedSomething || turn.ranCells) && (
          <ActionButton
            look="link"
            title={trans.__('Restore the cells and files that this turn changed')}
            onClick={() => revise('undo')}
          >
            {trans.__('Undo this turn')}
          </ActionButton>
        )}
        {revisable && turn.ranCells && (
          <ActionButton
            look="link"
            title={trans.__('Remove exploratory and failed cells that nothing depends on')}
            onClick={() => revise('tidy')}
          >
            {trans.__('Tidy this turn')}
          </ActionButton>
        )}
      </span>
    </footer>
  );
}
