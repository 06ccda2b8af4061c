/** The form for one profile. Nothing is contacted until one of its buttons is pressed. */

import React, { useEffect, useId, useRef, useState } from 'react';

import { useServices } from '../panel/context';
import { ActionButton } from '../panel/controls';
import { binder, Choice, Source, type Option } from '../panel/fields';
import { useAttempt } from '../panel/requests';
import { useKept } from '../storage';
import type { ModelsView, ProfileView, Trial } from '../wire';
import { Advanced } from './advanced';
import { Outcome } from './outcome';
import { blank, formOf, valuesOf, type Values } from './values';

/** What has been typed in the form of a profile, or of a new one. `null` is a closed form. */
export function useTyped(editing: ProfileView | null) {
  return useKept<Partial<Values>>(`model ${editing?.settings.name ?? ''}`, ['key', 'headers', 'body']);
}

interface Props {
  view: ModelsView;
  editing?: ProfileView | null;
  typed: Partial<Values>;
  onChange: (typed: Partial<Values> | null) => void;
  /** The first model's form is always there. */
  stays?: boolean;
}

export function ProfileEditor({ view, editing = null, typed, onChange, stays }: Props) {
  const { models, trans } = useServices();
  const values = { ...(editing ? valuesOf(editing) : blank(view.providers[0], view)), ...typed };
  const [names, setNames] = useState<string[]>([]);
  const attempt = useAttempt<Trial | void>();
  const { busy, run } = attempt;
  const node = useRef<HTMLFormElement>(null);
  const focused = useRef<HTMLElement>();
  // The fields are disabled meanwhile, which drops the focus.
  useEffect(
    () =>
      void (
        !busy &&
        document.activeElement === document.body &&
        focused.current?.focus({ preventScroll: true })
      ),
    [busy]
  );
  const namesId = useId();
  const providerNamed = (id: string) => view.providers.find(other => other.id === id)!;
  const provider = providerNamed(values.provider);
  const local = provider.id === 'local';
  const variables = [
    ...(values.url === provider.url ? provider.key_variables : []),
    view.own_key_variable,
    values.keyVariable
  ].filter((name, place, all): name is string => !!name && all.indexOf(name) === place);
  const keyKept = !!editing?.has_key && editing.url === values.url.trim() && !values.forgetKey;
  const form = () => formOf(values, editing, trans);

  const change = (changes: Partial<Values>) => {
    onChange({ ...typed, ...changes });
    attempt.clear();
  };
  const bind = binder(values, change);
  const moveTo = (changes: Partial<Values>) => {
    change({ ...changes, keyVariable: '' });
    setNames([]);
  };

  const list = () =>
    run(async onProgress => {
      onProgress(trans.__('Listing models…'));
      const found = await models.list(
        formOf({ ...values, model: values.model.trim() || '?' }, editing, trans)
      );
      setNames(found);
      if (found.length === 1 && !values.model) {
        change({ model: found[0] });
      }
      const message = trans._n(
        'Found %1 model.',
        'Found %1 models. Pick one in the Model field.',
        found.length
      );
      return {
        ok: found.length > 0,
        message: found.length ? message : trans.__('No models are listed.'),
        traits: null
      };
    });

  const submit = (event: React.FormEvent) => {
    event.preventDefault();
    void run(async () => {
      await models.save(form());
      onChange(null);
    });
  };

  const test = () => node.current!.reportValidity() && run(onProgress => models.test(form(), onProgress));

  return (
    <form className="oa-models-form" ref={node} onSubmit={submit} autoComplete="off">
      <fieldset disabled={busy} onFocus={({ target }) => (focused.current = target)}>
        <Choice
          label={trans.__('Provider')}
          autoFocus={!stays}
          options={view.providers.map(({ id, title, key_variables }) => [
            id,
            key_variables.length ? trans.__('%1 (key found)', title) : title
          ])}
          value={provider.id}
          onChange={id => moveTo(blank(providerNamed(id), view))}
        />
        {!local && (
          <Source
            label={trans.__('URL')}
            type="url"
            required
            placeholder={provider.example_url}
            value={values.url}
            onChange={url => moveTo({ url })}
          />
        )}
        {!local && variables.length > 0 && (
          <Choice
            label={trans.__('Key source')}
            options={[
              ['', trans.__('Enter a key')],
              ...variables.map((name): Option => [name, trans.__('Use %1', name)])
            ]}
            {...bind('keyVariable')}
          />
        )}
        {!local && !values.keyVariable && (
          <Source
            label={trans.__('API key')}
            hint={trans.__('Kept in a private file, and sent only to this URL.')}
            type="password"
            autoComplete="new-password"
            placeholder={keyKept ? trans.__('Stored') : provider.needs_key ? '' : trans.__('If it needs one')}
            beside={
              keyKept && (
                <ActionButton onClick={() => change({ forgetKey: true })}>{trans.__('Forget')}</ActionButton>
              )
            }
            {...bind('key')}
          />
        )}
        <Source
          label={trans.__('Model')}
          hint={local ? trans.__('A Hugging Face name, or the path of a .gguf file.') : undefined}
          required
          list={namesId}
          beside={
            !local && (
              <ActionButton
                onClick={list}
                disabled={!values.url}
                title={trans.__('Ask the endpoint what it serves')}
              >
                {trans.__('List')}
              </ActionButton>
            )
          }
          {...bind('model')}
        />
        <datalist id={namesId}>
          {names.map(name => (
            <option key={name} value={name} />
          ))}
        </datalist>
        <Advanced bind={bind} />
      </fieldset>
      <Outcome attempt={attempt} />
      <div className="oa-actions oa-mod-closing">
        {busy && local ? (
          <ActionButton onClick={() => models.stopLocal()}>{trans.__('Stop')}</ActionButton>
        ) : (
          !stays && <ActionButton onClick={() => onChange(null)}>{trans.__('Cancel')}</ActionButton>
        )}
        <ActionButton disabled={busy} onClick={test}>
          {trans.__('Test')}
        </ActionButton>
        <ActionButton look="primary" type="submit" disabled={busy}>
          {trans.__('Save')}
        </ActionButton>
      </div>
    </form>
  );
}
