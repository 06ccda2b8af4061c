/** What the panel shows until a model is set. */

import React from 'react';

import { useServices } from '../panel/context';
import { ActionButton } from '../panel/controls';
import { useAttempt } from '../panel/requests';
import type { ModelsView, Trial } from '../wire';
import { ProfileEditor, useTyped } from './form';
import { Outcome } from './outcome';
import { ModelSettings } from './settings';
import { blank, formOf } from './values';

function LocalOffer({ view }: { view: ModelsView }) {
  const { models, trans } = useServices();
  const attempt = useAttempt<Trial | void>();
  const start = () =>
    void attempt.run(async onProgress => {
      const local = view.providers.find(({ id }) => id === 'local')!;
      const form = formOf(blank(local, view), null, trans);
      const trial = await models.test(form, onProgress);
      return trial.ok ? models.save(form) : trial;
    });
  return (
    <div className="oa-models-local">
      <h4>{trans.__('No key?')}</h4>
      <p className="oa-hint" title={view.default_local_model}>
        {trans.__(
          'Download a small open model (about 2.5 GB) from Hugging Face. Your data stays on the computer that runs Jupyter.'
        )}
      </p>
      <Outcome attempt={attempt} />
      <ActionButton onClick={attempt.busy ? () => models.stopLocal() : start}>
        {attempt.busy ? trans.__('Stop') : trans.__('Run a local model')}
      </ActionButton>
    </div>
  );
}

export function SetupCard() {
  const { models, trans } = useServices();
  const { view } = models;
  const [typed, setTyped] = useTyped(null);
  const title = trans.__('Set up a model');
  if (!view || view.locked || view.profiles.length > 0) {
    return <ModelSettings />;
  }
  return (
    <section className="oa-box oa-setup" aria-label={title}>
      <h3>{title}</h3>
      <ProfileEditor view={view} typed={typed ?? {}} onChange={setTyped} stays />
      <LocalOffer view={view} />
    </section>
  );
}
