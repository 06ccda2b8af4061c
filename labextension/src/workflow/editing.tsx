/** The canvas while its workflow is edited. */

import type { DocumentRegistry } from '@jupyterlab/docregistry';
import { redoIcon, undoIcon } from '@jupyterlab/ui-components';
import React, { useLayoutEffect, useRef, useState } from 'react';

import { useTrans } from '../panel/context';
import { ActionButton, IconButton } from '../panel/controls';
import { isEscape } from '../panel/keys';
import type { WorkflowCheck } from '../wire';
import { AgentForm } from './agentForm';
import { MOST_FAULTS, warningsOf } from './check';
import { addAgent, namesOf } from './document';
import type { Editor } from './editor';
import { EdgeForm, LoopForm, WorkflowForm } from './forms';
import { Graph } from './graph';
import { Launch } from './launch';
import { nodeKey, pathOf, subjectOf, type Subject } from './layout';
import type { Notebooks } from './notebooks';
import { Screen } from './screen';

interface Props {
  context: DocumentRegistry.CodeContext;
  notebooks: Notebooks;
  editor: Editor;
  check: WorkflowCheck;
  hasRun: boolean;
  openText: () => unknown;
  onMode: (mode: 'edit' | 'draft' | 'run') => void;
}

export function Editing({ context, notebooks, editor, check, hasRun, openText, onMode }: Props) {
  const trans = useTrans();
  const { workflow, selected, name, link, edit } = editor;
  const { sharedModel } = context.model;
  const [launching, setLaunching] = useState(false);
  const [openings, setOpenings] = useState(0);
  const side = useRef<HTMLElement>(null);
  // An agent's form is known by its place, so that a new name leaves the focus where it is.
  const formKey = launching ? 'launch' : name ? namesOf(workflow).indexOf(name) : selected;
  useLayoutEffect(() => {
    side.current!.scrollTo(0, 0);
    if (document.activeElement === document.body) {
      side.current!.focus();
    }
  }, [formKey]);
  useLayoutEffect(() => {
    if (openings) {
      const field = side.current!.querySelector<HTMLElement>('input, textarea, select');
      (field ?? side.current!).focus();
      if (field instanceof HTMLInputElement) {
        field.select();
      }
    }
  }, [openings]);

  const select = (subject: Subject) => {
    editor.select(subject);
    setLaunching(false);
    onMode('edit');
  };
  /** Selects it, and takes the keyboard to its form. */
  const open = (subject: Subject) => {
    select(subject);
    setOpenings(openings + 1);
  };
  const add = () => {
    open(null);
    edit(next => nodeKey(addAgent(next)));
  };
  const launch = () => {
    open(null);
    setLaunching(true);
    if (!sharedModel.source.trim()) {
      edit(() => null);
    }
  };
  const leaveForm = (event: React.KeyboardEvent) => {
    if (isEscape(event)) {
      const drawn = [...side.current!.parentElement!.querySelectorAll<HTMLElement>('[data-id][tabindex]')];
      (drawn.find(each => each.dataset.id === selected) ?? drawn.find(each => each.tabIndex === 0))?.focus();
      setLaunching(false);
    }
  };

  const problems = [
    ...check.faults.map(fault => ({ fault, level: 'error' })),
    ...warningsOf(check).map(fault => ({ fault, level: 'warning' }))
  ]
    .slice(0, MOST_FAULTS)
    .map(({ fault, level }) => ({
      level,
      text: fault.message,
      path: pathOf(fault),
      subject: subjectOf(workflow, fault)
    }));
  const saved = workflow.orchestration.canvas?.nodes;
  const place = (nodes: typeof saved) =>
    edit(({ orchestration: plan }) => void (plan.canvas = { schemaVersion: 1, ...plan.canvas, nodes }));

  const bar = (
    <>
      <ActionButton onClick={add}>{trans.__('Add agent')}</ActionButton>
      <ActionButton onClick={() => onMode('draft')}>{trans.__('Draft…')}</ActionButton>
      <IconButton icon={undoIcon} label={trans.__('Undo')} onClick={() => sharedModel.undo()} />
      <IconButton icon={redoIcon} label={trans.__('Redo')} onClick={() => sharedModel.redo()} />
      {saved && <ActionButton onClick={() => place(undefined)}>{trans.__('Tidy layout')}</ActionButton>}
      <ActionButton onClick={openText}>{trans.__('Edit as text')}</ActionButton>
      <span className="oa-spacer" />
      {hasRun && <ActionButton onClick={() => onMode('run')}>{trans.__('Show run')}</ActionButton>}
      <ActionButton look="primary" onClick={launch}>
        {trans.__('Run…')}
      </ActionButton>
    </>
  );
  const form = launching ? (
    <Launch context={context} notebooks={notebooks} check={check} onStarted={() => onMode('run')} />
  ) : name ? (
    <AgentForm editor={editor} name={name} harnesses={check.harnesses} open={open} />
  ) : link?.loop ? (
    <LoopForm editor={editor} loop={link.loop} />
  ) : link ? (
    <EdgeForm editor={editor} link={link} />
  ) : (
    <WorkflowForm editor={editor} />
  );

  return (
    <Screen
      bar={bar}
      side={
        <aside
          className="oa-canvas-side"
          aria-label={trans.__('Form')}
          tabIndex={-1}
          ref={side}
          onKeyDown={leaveForm}
        >
          <React.Fragment key={formKey}>{form}</React.Fragment>
        </aside>
      }
    >
      <Graph
        workflow={workflow}
        saved={saved}
        editing={{
          selected,
          problems: new Map(problems.toReversed().map(each => [each.subject, each])),
          select,
          open,
          connect: editor.connect,
          move: place,
          deleteSelected: editor.deleteSelected
        }}
      />
      {problems.length > 0 && (
        <ul className="oa-faults" aria-label={trans.__('Problems')}>
          {problems.map(({ level, text, path, subject }, index) => (
            <li key={index} className={`oa-mod-${level}`}>
              <button type="button" className="oa-suggestion" onClick={() => open(subject)}>
                {text} <span className="oa-quiet">{path}</span>
              </button>
            </li>
          ))}
        </ul>
      )}
    </Screen>
  );
}
