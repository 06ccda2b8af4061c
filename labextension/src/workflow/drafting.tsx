/** The canvas while a model drafts a workflow. The draft stays out of the document, which JupyterLab saves by itself. */

import React, { useMemo } from 'react';

import { useTrans } from '../panel/context';
import { ActionButton, Fold } from '../panel/controls';
import { spent } from '../panel/format';
import { keyOf, useKept } from '../storage';
import type { DraftRequest, Recommendation } from '../wire';
import { Consult, Requirement, useTyped } from './consulting';
import { namesOf, own, parse } from './document';
import type { Editor } from './editor';
import { Graph } from './graph';
import { Screen } from './screen';

export const useDrafted = (path: string) => useKept<Recommendation>(keyOf('draft', path));

export function Drafting({ path, editor, onClose }: { path: string; editor: Editor; onClose: () => void }) {
  const trans = useTrans();
  // The form that starts a run then offers the same requirement.
  const [requirement, setRequirement] = useTyped(path);
  const [drafted, setDrafted] = useDrafted(path);
  const draft = useMemo(() => drafted && parse(drafted.text), [drafted]);
  const close = () => {
    setDrafted(null);
    onClose();
  };
  const adopt = () => {
    editor.edit(
      next => (Object.assign(next, { agents: draft!.agents, orchestration: draft!.orchestration }), null)
    );
    close();
  };
  const state = draft ? trans.__('A draft. Using it replaces the agents and routes of this file.') : '';
  const bar = (
    <>
      <span className="oa-run-state" role="status" title={state}>
        {state}
      </span>
      <ActionButton onClick={close}>{draft ? trans.__('Discard') : trans.__('Back to editing')}</ActionButton>
      {draft && (
        <ActionButton look="primary" onClick={adopt}>
          {trans.__('Use this draft')}
        </ActionButton>
      )}
    </>
  );
  const side = (
    <aside className="oa-canvas-side">
      <h3>{trans.__('Draft a workflow')}</h3>
      <Requirement autoFocus={!drafted} value={requirement} onChange={setRequirement} />
      <Consult
        label={drafted ? trans.__('Draft again') : trans.__('Draft')}
        look={drafted ? 'plain' : 'primary'}
        route="workflows/draft"
        body={requirement.trim() ? ({ requirement } satisfies DraftRequest) : null}
        onAnswer={setDrafted}
      />
      {drafted && draft && (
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
    </aside>
  );
  return (
    <Screen bar={bar} side={side}>
      <Graph
        workflow={draft ?? editor.workflow}
        saved={draft ? undefined : editor.workflow.orchestration.canvas?.nodes}
      />
    </Screen>
  );
}
