/** The labelled inputs of every form. */

import React, { useId, useState, type ReactNode } from 'react';

import { isPlainEnter } from './keys';

type Attributes = React.AllHTMLAttributes<HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement>;

interface Labelled {
  label: string;
  hint?: string;
  /** A button at the input's side. */
  beside?: ReactNode;
}

type Props<T> = Labelled &
  Omit<Attributes, 'value' | 'onChange' | 'as'> & { value: T | undefined; onChange: (value: T) => void };

function Field(props: Labelled & Attributes & { as?: 'input' | 'textarea' | 'select' }) {
  const { label, hint, beside, as: Element = 'input', ...attributes } = props;
  const id = useId();
  return (
    <div className="oa-field">
      <label htmlFor={id}>{label}</label>
      <div className="oa-row">
        <Element {...attributes} id={id} aria-describedby={hint && `${id}-hint`} />
        {beside}
      </div>
      {hint && (
        <p id={`${id}-hint`} className="oa-hint">
          {hint}
        </p>
      )}
    </div>
  );
}

/** With `rows`, it takes several lines. */
export function Text({ value = '', onChange, ...rest }: Props<string>) {
  return (
    <Field
      {...rest}
      as={rest.rows ? 'textarea' : 'input'}
      value={value ?? ''}
      onChange={event => onChange(event.currentTarget.value)}
    />
  );
}

/** For what a program reads. */
export function Source(props: Props<string>) {
  return <Text spellCheck={false} autoComplete="off" className="oa-mod-source" {...props} />;
}

/** For a value that is wrong while it is half typed. It takes effect on Enter or when the user leaves. */
export function Name({ value, onChange, ...rest }: Props<string>) {
  const [typed, setTyped] = useState<string | null>(null);
  const commit = () => {
    setTyped(null);
    if (typed !== null && typed.trim() !== value) {
      onChange(typed.trim());
    }
  };
  return (
    <Text
      {...rest}
      spellCheck={false}
      value={typed ?? value}
      onChange={setTyped}
      onBlur={commit}
      onKeyDown={event => {
        if (isPlainEnter(event)) {
          // The same key would also press the button of a dialog that the change opens.
          event.preventDefault();
          commit();
        }
      }}
    />
  );
}

const linesOf = (text: string): string[] =>
  text
    .split('\n')
    .map(line => line.trim())
    .filter(Boolean);

/** One item a line. */
export function Lines({ value = [], onChange, ...rest }: Props<string[]>) {
  const [typed, setTyped] = useState('');
  const text = value.join('\n');
  return (
    <Source
      {...rest}
      rows={2}
      value={linesOf(typed).join('\n') === text ? typed : text}
      onChange={next => {
        setTyped(next);
        onChange(linesOf(next));
      }}
    />
  );
}

export function Count({ value, onChange, ...rest }: Props<number>) {
  const [typed, setTyped] = useState<string | null>(null);
  return (
    <Field
      {...rest}
      type="number"
      min={1}
      value={typed ?? value}
      onBlur={() => setTyped(null)}
      onChange={({ currentTarget: target }) => {
        setTyped(target.value);
        if (target.value && target.validity.valid) {
          onChange(Number(target.value));
        }
      }}
    />
  );
}

/** Its value, or its value and its words. */
export type Option = string | [string, string];

export function Choice({ value = '', onChange, options, ...rest }: Props<string> & { options: Option[] }) {
  const words = new Map(options.map(option => (typeof option === 'string' ? [option, option] : option)));
  return (
    <Field {...rest} as="select" value={value} onChange={event => onChange(event.currentTarget.value)}>
      {!words.has(value) && <option>{value}</option>}
      {[...words].map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </Field>
  );
}

export function Checkbox({ label, hint, value, disabled, onChange }: Props<boolean>) {
  return (
    <label className="oa-checkbox">
      <input
        type="checkbox"
        checked={value ?? false}
        disabled={disabled}
        onChange={event => onChange(event.target.checked)}
      />
      <span>
        {label} {hint && <span className="oa-hint">{hint}</span>}
      </span>
    </label>
  );
}

export function Filter({ label, value, onChange, ...rest }: Props<string>) {
  return (
    <input
      {...rest}
      role="searchbox"
      className="oa-input"
      aria-label={label}
      placeholder={label}
      value={value}
      onChange={event => onChange(event.target.value)}
    />
  );
}

/** For a form whose values are one object: the props of the input for each key. */
export function binder<Values>(values: Values, change: (change: Partial<Values>) => void) {
  return <Key extends keyof Values>(key: Key) => ({
    value: values[key],
    onChange: (value: Values[Key]) => change({ [key]: value } as unknown as Partial<Values>)
  });
}

export type Bind<Values> = ReturnType<typeof binder<Values>>;
