/** An empty chat: what to ask about this notebook. */

import type { INotebookModel } from '@jupyterlab/notebook';
import type { TranslationBundle } from '@jupyterlab/translation';
import React from 'react';

import { hasFailed } from '../notebook/cells';
import { Suggestion } from './answer';
import { useSession, useTrans } from './context';

const DATA_FILE = /["']([^"'\n]{1,80}\.(?:csv|tsv|parquet|xlsx?|json|h5ad|nc))["']/;

function suggestions(trans: TranslationBundle, notebook: INotebookModel): string[] {
  const cells = Array.from(notebook.cells).filter(cell => cell.sharedModel.source.trim());
  if (!cells.length) {
    return [
      trans.__('What data is in this folder?'),
      trans.__('Load the data in this folder and plot an overview')
    ];
  }
  const fails = cells.some(hasFailed);
  const file = cells.map(cell => DATA_FILE.exec(cell.sharedModel.source)?.[1]).find(Boolean);
  return [
    ...(fails ? [trans.__('Fix this notebook')] : []),
    trans.__('Explain what this notebook does'),
    ...(file ? [trans.__('Check %1 for missing values and outliers', file)] : []),
    trans.__('Review this analysis for mistakes')
  ];
}

export function Welcome() {
  const trans = useTrans();
  const session = useSession();
  return (
    <div className="oa-welcome">
      <h3>{trans.__('Ask about this notebook')}</h3>
      <p>{trans.__('The agent adds cells and runs them in your kernel, with your variables.')}</p>
      {suggestions(trans, session.context.model).map(text => (
        <Suggestion key={text} text={text} onClick={() => session.outbox.suggest(text)} />
      ))}
      <p className="oa-quiet">
        {trans.__(
          'From the first turn on, the cells that run in this notebook, yours too, are recorded in the .openai4s folder beside it.'
        )}
      </p>
    </div>
  );
}
