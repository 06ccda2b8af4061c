/** The side forms for an edge, a Loop, and the workflow as a whole. */

import React from 'react';

import { useTrans } from '../panel/context';
import { ActionButton, Fold } from '../panel/controls';
import { Checkbox, Choice, Count, Lines, Name, Text } from '../panel/fields';
import * as edits from './document';
import { FINISH, INPUT, MAIN, own, type Loop } from './document';
import type { Editor } from './editor';
import type { Link } from './layout';

export function ChoiceFields({ editor: { workflow, edit }, name }: { editor: Editor; name: string }) {
  const trans = useTrans();
  return (
    <>
      <Choice
        label={trans.__('Who chooses')}
        hint={trans.__('Main always does where main or finish is among the edges.')}
        options={[
          [MAIN, trans.__('Main')],
          ['agent', name]
        ]}
        value={own(workflow.agents, name)?.decisionBy ?? MAIN}
        onChange={decisionBy => edit(next => edits.configure(next, name, { decisionBy }))}
      />
      <Text
        label={trans.__('How to choose')}
        rows={3}
        value={own(workflow.orchestration.decisionPlans, name)}
        onChange={text =>
          edit(
            ({ orchestration: plan }) => void (plan.decisionPlans = { ...plan.decisionPlans, [name]: text })
          )
        }
      />
    </>
  );
}

export function EdgeForm({ editor, link: { source, target } }: { editor: Editor; link: Link }) {
  const trans = useTrans();
  const chooses = edits.routesOf(editor.workflow, source).length > 1;
  return (
    <>
      <h3>{`${source} → ${target}`}</h3>
      <p className="oa-quiet">
        {chooses
          ? trans.__('A weak edge: one of several, among which a choice is made.')
          : trans.__('The only edge of %1, so it is always taken.', source)}
      </p>
      {chooses && <ChoiceFields editor={editor} name={source} />}
      <ActionButton onClick={editor.deleteSelected}>{trans.__('Delete edge')}</ActionButton>
    </>
  );
}

export function LoopForm({ editor, loop }: { editor: Editor; loop: Loop }) {
  const trans = useTrans();
  const { workflow, edit } = editor;
  const members = edits.strongPath(workflow, loop.to);
  const index = edits.loopsOf(workflow).indexOf(loop);
  const set = (change: Partial<Loop>) => edit(next => void Object.assign(edits.loopsOf(next)[index], change));
  return (
    <>
      <h3>{trans.__('Loop')}</h3>
      <p className="oa-quiet">{[...members, loop.to].join(' → ')}</p>
      <Name label={trans.__('Id')} value={loop.id} onChange={id => set({ id })} />
      <Count
        label={trans.__('Batch size')}
        hint={trans.__('Iterations before the exit is taken. Main can start another batch.')}
        value={loop.maxIterations}
        onChange={maxIterations => set({ maxIterations })}
      />
      <Choice
        label={trans.__('Exit')}
        options={edits.namesOf(workflow).filter(name => !members.includes(name))}
        value={loop.exitTo}
        onChange={exitTo => set({ exitTo })}
      />
      <ActionButton onClick={editor.deleteSelected}>{trans.__('Delete Loop')}</ActionButton>
    </>
  );
}

export function WorkflowForm({ editor }: { editor: Editor }) {
  const trans = useTrans();
  const { workflow, edit } = editor;
  const plan = workflow.orchestration;
  const names = edits.namesOf(workflow);
  const agent = edits.terminalOf(workflow);
  const set = (change: Partial<typeof plan>) => edit(next => void Object.assign(next.orchestration, change));
  const end = (change: { condition?: string; automatic?: boolean }) =>
    set({ termination: { ...plan.termination, agent, ...change } });
  const result = (change: typeof plan.resultFormat) =>
    set({ resultFormat: { ...plan.resultFormat, ...change } });
  return (
    <>
      <h3>{trans.__('Workflow')}</h3>
      <p className="oa-quiet">
        {trans.__(
          'Click an agent, or press Enter on it, to edit and connect it. You can also drag from the dot below one agent to the dot above another. An edge that closes a cycle makes a Loop.'
        )}
      </p>
      <Choice
        label={trans.__('Starts with')}
        options={names}
        value={edits.startOf(workflow)}
        onChange={target => editor.connect(INPUT, target)}
      />
      <Choice
        label={trans.__('Ends with')}
        options={names}
        value={agent}
        onChange={terminal => editor.connect(terminal, FINISH)}
      />
      <Text
        label={trans.__('Done when')}
        rows={3}
        value={plan.termination?.condition}
        onChange={condition => end({ condition })}
      />
      {agent !== MAIN && (
        <Checkbox
          label={trans.__('%1 may complete the run without Main', agent)}
          value={plan.termination?.automatic}
          onChange={automatic => end({ automatic })}
        />
      )}
      <Checkbox
        label={trans.__('Main may ask you')}
        value={plan.allowUserIntervention ?? true}
        onChange={allowUserIntervention => set({ allowUserIntervention })}
      />
      <Checkbox
        label={trans.__('Main may change the workflow in a run')}
        value={plan.allowMainReconfiguration}
        onChange={allowMainReconfiguration => set({ allowMainReconfiguration })}
      />
      <Checkbox
        label={trans.__('Work in a Git worktree, and write back at the end')}
        value={workflow.git?.enabled}
        onChange={enabled => edit(next => void (next.git = { ...next.git, enabled }))}
      />
      <Fold summary={trans.__('Inputs and results')}>
        <Lines
          label={trans.__('Inputs')}
          hint={trans.__('One path a line, from this folder. Each run gets a copy.')}
          value={workflow.inputs}
          onChange={inputs => edit(next => void (next.inputs = inputs))}
        />
        <Text
          label={trans.__('About the inputs')}
          rows={2}
          value={workflow.inputDescription}
          onChange={text => edit(next => void (next.inputDescription = text))}
        />
        <Text
          label={trans.__('Wanted as results')}
          value={plan.resultFormat?.custom}
          onChange={custom => result({ custom })}
        />
        <Checkbox
          label={trans.__('Publish no files')}
          value={plan.resultFormat?.none}
          onChange={none => result({ none })}
        />
      </Fold>
      {edits.loopsOf(workflow).map(
        ({ id, from, to }, index) =>
          // It has no edge to select.
          !edits.routesOf(workflow, from).some(({ target }) => target === to) && (
            <ActionButton key={index} onClick={() => edit(next => edits.deleteLoop(next, id))}>
              {trans.__('Delete the broken Loop %1', id)}
            </ActionButton>
          )
      )}
    </>
  );
}
