/** The list of profiles, where they are added, tested, edited and deleted. */

import React from 'react';

import { useServices } from '../panel/context';
import { ActionButton, agrees, Notice, useFormClosed } from '../panel/controls';
import { useAttempt } from '../panel/requests';
import type { ModelsView, ProfileView, Trial } from '../wire';
import { ProfileEditor, useTyped } from './form';
import { Outcome } from './outcome';

function Row({ view, profile }: { view: ModelsView; profile: ProfileView }) {
  const { models, trans } = useServices();
  const { name, model, provider, reasoning } = profile.settings;
  const [typed, setTyped] = useTyped(profile);
  const closed = useFormClosed(!!typed);
  const attempt = useAttempt<Trial | void>();
  const test = () =>
    attempt.run(onProgress => {
      onProgress(trans.__('Asking the model…'));
      return models.testSaved(name);
    });
  const edit = () => {
    attempt.clear();
    setTyped({});
  };
  const remove = async () => {
    const body = trans.__('The settings of %1 and its stored key will be deleted.', name);
    if (await agrees(trans.__('Delete this model?'), body, trans.__('Delete'))) {
      await attempt.run(() => models.remove(name));
    }
  };
  const place = profile.url
    ? new URL(profile.url).host
    : view.providers.find(({ id }) => id === provider)!.title;
  return (
    <li className="oa-box">
      <label className="oa-checkbox">
        <input
          type="radio"
          checked={view.current === name}
          onChange={() => void attempt.run(() => models.choose(name, reasoning))}
        />
        <span>
          <strong>{name === profile.label ? model : name}</strong>
          <span className="oa-hint">
            {profile.supplied ? trans.__('%1 · from your administrator', place) : place}
          </span>
        </span>
      </label>
      {typed ? (
        <ProfileEditor view={view} editing={profile} typed={typed} onChange={setTyped} />
      ) : (
        <>
          <Outcome attempt={attempt} earlier={profile.trial} />
          <div className="oa-actions oa-mod-closing" role="group" aria-label={name}>
            <ActionButton onClick={test}>{trans.__('Test')}</ActionButton>
            {!profile.supplied && (
              <>
                <ActionButton autoFocus={closed} onClick={edit}>
                  {trans.__('Edit')}
                </ActionButton>
                <ActionButton onClick={remove}>{trans.__('Delete')}</ActionButton>
              </>
            )}
          </div>
        </>
      )}
    </li>
  );
}

export function ModelSettings() {
  const { models, trans } = useServices();
  const { view, error } = models;
  const [typed, setTyped] = useTyped(null);
  const closed = useFormClosed(!!typed);
  return (
    <section aria-label={trans.__('Models')}>
      <h3>{trans.__('Models')}</h3>
      {error && (
        <Notice level="error">
          {error}
          <ActionButton onClick={() => models.refresh()}>{trans.__('Try again')}</ActionButton>
        </Notice>
      )}
      {view && (
        <>
          <ul className="oa-list oa-mod-bare">
            {view.profiles.map(profile => (
              <Row key={profile.settings.name} view={view} profile={profile} />
            ))}
          </ul>
          {view.locked ? (
            <p className="oa-hint">{trans.__('Your administrator manages this list.')}</p>
          ) : typed ? (
            <div className="oa-box">
              <ProfileEditor view={view} typed={typed} onChange={setTyped} />
            </div>
          ) : (
            <ActionButton autoFocus={closed} onClick={() => setTyped({})}>
              {trans.__('Add a model')}
            </ActionButton>
          )}
        </>
      )}
    </section>
  );
}
