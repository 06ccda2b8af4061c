/** What the canvas's forms that go to a model share. */

import React, { useEffect, useRef, useState } from 'react';

import { useServices, useTrans } from '../panel/context';
import { ActionButton, Failure } from '../panel/controls';
import { Text } from '../panel/fields';
import { useAttempt } from '../panel/requests';
import { recall, remember } from '../storage';

/** What is typed outlives the form, and the tab. */
export function useTyped(key: string): [string, (text: string) => void] {
  const [text, setText] = useState(recall(key).text ?? '');
  return [text, next => (setText(next), remember(key, { text: next }))];
}

export function Requirement(props: { value: string; onChange: (text: string) => void; autoFocus?: boolean }) {
  const trans = useTrans();
  const placeholder = trans.__('What should the team find out or make?');
  return <Text label={trans.__('Requirement')} rows={5} placeholder={placeholder} {...props} />;
}

export function ModelLine({ waits }: { waits?: boolean }) {
  const { trans, models } = useServices();
  const name = models.current?.settings.name;
  return (
    <p className="oa-quiet" aria-live="polite">
      {!name
        ? trans.__('No model is set. Choose one in the agent panel.')
        : waits
          ? trans.__('Waiting for %1…', name)
          : trans.__('Model: %1', name)}
    </p>
  );
}

interface ConsultProps<Answer> {
  label: string;
  look: 'primary' | 'plain';
  route: string;
  /** `null` while there is nothing to send. */
  body: object | null;
  onAnswer: (answer: Answer) => void;
}

/** One request at a time. Stop, or closing the form, ends it at the model too. */
export function Consult<Answer>({ label, look, route, body, onAnswer }: ConsultProps<Answer>) {
  const { request, trans, models } = useServices();
  const { busy, error, run } = useAttempt();
  const open = useRef<AbortController>();
  useEffect(() => () => open.current?.abort(), []);
  const send = () => {
    const { signal } = (open.current = new AbortController());
    void run(() => request<Answer>('POST', route, body, signal).then(onAnswer));
  };
  return (
    <>
      {!open.current?.signal.aborted && <Failure error={error} />}
      <ModelLine waits={busy} />
      <ActionButton
        look={busy ? 'plain' : look}
        disabled={!busy && (!body || !models.current)}
        onClick={busy ? () => open.current?.abort() : send}
      >
        {busy ? trans.__('Stop') : label}
      </ActionButton>
    </>
  );
}
