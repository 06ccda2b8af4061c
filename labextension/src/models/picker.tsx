/** The model and its reasoning option, in the input box. */

import { showErrorMessage } from '@jupyterlab/apputils';
import React from 'react';

import { messageOf } from '../api';
import { useServices } from '../panel/context';

/** A profile's name is never empty and has no outer spaces, so neither of these is one. */
const NONE = '';
const MANAGE = ' ';

export function ModelPicker({ onManage }: { onManage: () => void }) {
  const { models, trans } = useServices();
  const { view, current } = models;
  if (!view) {
    return null;
  }
  const choose = (name: string, reasoning: string | null) =>
    void models.choose(name, reasoning).catch(async (error: unknown) => {
      await Promise.all([
        models.refresh(),
        showErrorMessage(trans.__('The model was not changed'), messageOf(error))
      ]);
    });
  const pick = (name: string) => {
    const picked = view.profiles.find(({ settings }) => settings.name === name);
    return picked ? choose(name, picked.settings.reasoning) : onManage();
  };
  const isAmbiguous = (model: string) =>
    view.profiles.filter(({ settings }) => settings.model === model).length > 1;
  return (
    <span className="oa-models-picker">
      <select
        aria-label={trans.__('Current model')}
        title={current?.label}
        value={current?.settings.name ?? NONE}
        onChange={event => pick(event.target.value)}
      >
        {!current && <option value={NONE}>{trans.__('No model')}</option>}
        {view.profiles.map(({ label, settings: { name, model } }) => (
          <option key={name} value={name}>
            {name === label && !isAmbiguous(model) ? model.split(/[/\\]/).at(-1) : name}
          </option>
        ))}
        <option value={MANAGE}>{trans.__('Manage models…')}</option>
      </select>
      {current && current.reasoning_ids.length > 0 && (
        <select
          aria-label={trans.__('Reasoning effort')}
          title={trans.__('Reasoning effort')}
          value={current.settings.reasoning ?? NONE}
          onChange={event => choose(current.settings.name, event.target.value || null)}
        >
          <optgroup label={trans.__('Reasoning effort')}>
            <option value={NONE}>{trans.__('effort')}</option>
            {current.reasoning_ids.map(id => (
              <option key={id}>{id}</option>
            ))}
          </optgroup>
        </select>
      )}
    </span>
  );
}
