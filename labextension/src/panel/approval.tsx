/** A question that waits for the user, with exactly what would run or be written. */

import React, { useRef } from 'react';

import { useKept } from '../storage';
import type { Answer, Question } from '../wire';
import { Code, Diff } from './code';
import { useServices, useSession } from './context';
import { ActionButton } from './controls';
import { showCell } from './navigate';

const MOST_EDITOR_ROWS = 16;

export function Approval({ question }: { question: Question }) {
  const services = useServices();
  const session = useSession();
  const { trans } = services;
  const { source, before, choices, cell_id, rebinds, reasons } = question;
  const [edited, setEdited] = useKept<string>(`version ${question.id}`);
  const [note, setNote] = useKept<string>(`note ${question.id}`);
  /** An edit that comes back with its card must not take the focus from what the user is typing. */
  const editPressed = useRef(false);
  const answer = async (choice: Answer['choice']) => {
    const answered = await session.command('POST', 'answers', {
      question_id: question.id,
      digest: question.digest,
      choice,
      source: choice === 'deny' || edited === source ? null : edited,
      note: note ?? ''
    } satisfies Answer);
    if (answered) {
      setEdited(null);
      setNote(null);
    }
  };
  const toggleEditing = () => {
    editPressed.current = true;
    setEdited(edited === null ? source : null);
  };
  /** Neither the Enter that brought the focus here nor a space in the next message may approve. */
  const guard = (event: React.KeyboardEvent) => {
    if (event.repeat && event.key === 'Enter') {
      event.preventDefault();
    } else if (/^(\S|Process|Dead)$/u.test(event.key) && !event.ctrlKey && !event.metaKey) {
      session.inputWanted.emit();
    }
  };
  const runs = before === null && /^(cell|run|$)/.test(question.tool);
  const wider: [Answer['choice'], string][] = [
    ['auto_turn', trans.__('Allow, and use Auto for this turn')],
    ['auto_chat', trans.__('Allow, and use Auto for this chat')],
    ['always', question.rule ?? trans.__('Always allow')]
  ];
  return (
    <section className="oa-card oa-approval" aria-label={question.title}>
      {question.asker && <div className="oa-quiet">{trans.__('%1 asks', question.asker)}</div>}
      <h3>{question.title}</h3>
      {edited !== null ? (
        <textarea
          className="oa-code"
          aria-label={trans.__('Your version')}
          autoFocus={editPressed.current}
          spellCheck={false}
          rows={Math.min(edited.split('\n').length + 2, MOST_EDITOR_ROWS)}
          value={edited}
          onChange={event => setEdited(event.target.value)}
        />
      ) : before !== null ? (
        <Diff before={before} after={source} />
      ) : (
        source && <Code source={source} language={question.language} />
      )}
      {cell_id && !question.asker && before !== null && (
        <ActionButton look="link" onClick={() => showCell(services, session, cell_id)}>
          {trans.__('Go to cell')}
        </ActionButton>
      )}
      {rebinds.length > 0 && (
        <p className="oa-caution">
          {trans._n(
            'Replaces your variable %2.',
            'Replaces your variables %2.',
            rebinds.length,
            rebinds.join(', ')
          )}
        </p>
      )}
      {reasons.length > 0 && (
        <p className="oa-caution">{trans.__('Take a second look: %1.', reasons.join('; '))}</p>
      )}
      <div className="oa-actions" onKeyDown={guard}>
        <ActionButton look="primary" onClick={() => answer('once')}>
          {runs ? trans.__('Run') : before !== null ? trans.__('Accept') : trans.__('Allow')}
        </ActionButton>
        {question.editable && (
          <ActionButton onClick={toggleEditing}>
            {edited === null ? trans.__('Edit') : trans.__('Revert')}
          </ActionButton>
        )}
        <ActionButton onClick={() => answer('deny')}>{trans.__('Deny')}</ActionButton>
      </div>
      <input
        className="oa-input"
        aria-label={trans.__('Note for the model')}
        placeholder={trans.__('If you deny, say why (optional)')}
        value={note ?? ''}
        onChange={event => setNote(event.target.value)}
      />
      {wider
        .filter(([choice]) => choices.includes(choice))
        .map(([choice, label]) => (
          <ActionButton key={choice} look="link" onClick={() => answer(choice)}>
            {label}
          </ActionButton>
        ))}
    </section>
  );
}
