/** A model's advice on the canvas: a draft of a workflow, and answers about a run. */

import React, { useEffect, useRef, useState } from 'react';

import { messageOf } from '../api';
import type { Session } from '../chat/session';
import { useServices, useTrans } from '../panel/context';
import { ActionButton, Fold, Notice } from '../panel/controls';
import { spent } from '../panel/format';
import { Markdown } from '../panel/markdown';
import { recall, remember, useKept } from '../storage';
import type { DraftRequest, Explanation, Recommendation, RunQuestion, RunView } from '../wire';
import { namesOf, own, parse } from './draft';
import { Text } from './fields';
import { address } from './run';

/** One request at a time. Stop, or closing the form, ends it at the model too. */
function useConsultation<T>(onAnswer: (answer: T) => void) {
  const { request, trans, models } = useServices();
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState('');
  const open = useRef<AbortController>();
  useEffect(() => () => open.current?.abort(), []);
  const send = (route: string, body: unknown) => {
    const { signal } = (open.current = new AbortController());
    setBusy(true);
    setError('');
    void request<T>('POST', route, body, signal)
      .then(onAnswer, (failure: unknown) => signal.aborted || setError(messageOf(failure)))
      .finally(() => setBusy(false));
  };
  const controls = (label: string, text: string, look: 'primary' | 'plain', onSend: () => void) => (
    <>
      {error && <Notice level="error">{error}</Notice>}
      <p className="oa-quiet" aria-live="polite">
        {!models.current
          ? trans.__('No model is set. Choose one in the agent panel.')
          : busy
            ? trans.__('Waiting for %1…', models.current.settings.name)
            : trans.__('Model: %1', models.current.settings.name)}
      </p>
      <ActionButton
        look={busy ? 'plain' : look}
        disabled={!busy && (!text.trim() || !models.current)}
        onClick={busy ? () => open.current?.abort() : onSend}
      >
        {busy ? trans.__('Stop') : label}
      </ActionButton>
    </>
  );
  return { send, controls };
}

/** What is typed outlives the form, and the page. */
function useTyped(key: string): [string, (text: string) => void] {
  const [text, setText] = useState(recall(key).text ?? '');
  return [text, next => (setText(next), remember(key, { text: next }))];
}

interface DraftProps {
  path: string;
  drafted: Recommendation | null;
  onDrafted: (drafted: Recommendation) => void;
}

export function DraftForm({ path, drafted, onDrafted }: DraftProps) {
  const trans = useTrans();
  // The form that starts a run then offers the same requirement.
  const [requirement, setRequirement] = useTyped(path);
  const { send, controls } = useConsultation(onDrafted);
  const draft = drafted && parse(drafted.text);
  return (
    <>
      <h3>{trans.__('Draft a workflow')}</h3>
      <Text
        label={trans.__('Requirement')}
        rows={5}
        placeholder={trans.__('What should the team find out or make?')}
        value={requirement}
        onChange={setRequirement}
      />
      {controls(
        drafted ? trans.__('Draft again') : trans.__('Draft'),
        requirement,
        drafted ? 'plain' : 'primary',
        () => send('workflows/draft', { requirement } satisfies DraftRequest)
      )}
      {draft && (
        <>
          <h4 className="oa-label">{trans.__('Instructions')}</h4>
          {namesOf(draft).map(name => (
            <Fold key={name} summary={name} opener={drafted}>
              {own(draft.agents, name)?.instructions || trans.__('Those of its role')}
            </Fold>
          ))}
          <h4 className="oa-label">{trans.__('Done when')}</h4>
          <p>{draft.orchestration.termination?.condition || trans.__('The requirement is met.')}</p>
          <p className="oa-quiet">{`${drafted.model} · ${spent(trans, drafted.usage)}`}</p>
        </>
      )}
    </>
  );
}

export function AskForm({ session, run }: { session: Session; run: RunView }) {
  const trans = useTrans();
  const key = `${session.path}#${run.id}`;
  const [question, setQuestion] = useTyped(key);
  const [answers, setTold] = useKept<Explanation[]>(key);
  const told = answers ?? [];
  const { send, controls } = useConsultation((answer: Explanation) => {
    setTold([...told, answer]);
    if (recall(key).text === answer.question) {
      setQuestion('');
    }
  });
  const earlier = told.map(({ question, answer }) => ({ question, answer }));
  return (
    <>
      <h3>{trans.__('Ask about this run')}</h3>
      <p className="oa-quiet">
        {trans.__(
          'A model answers from the run’s record. It can change nothing, and the team does not hear it.'
        )}
      </p>
      <div role="log">
        {told.map((each, index) => (
          <div key={index} className="oa-explanation">
            <div className="oa-prompt">{each.question}</div>
            <Markdown text={each.answer} />
            <p className="oa-quiet">{`${each.model} · ${spent(trans, each.usage)}`}</p>
          </div>
        ))}
      </div>
      <Text
        label={trans.__('Question')}
        rows={3}
        placeholder={trans.__('What has been found so far, and what shows it?')}
        value={question}
        onChange={setQuestion}
      />
      {controls(trans.__('Ask'), question, 'primary', () =>
        send(address(session, run.id, 'ask'), { question, earlier } satisfies RunQuestion)
      )}
    </>
  );
}
