/** The canvas: a workflow to edit, a draft to judge or a run to watch. It is loaded when one is first opened. */

import type { DocumentRegistry } from '@jupyterlab/docregistry';
import React, { useEffect, useRef, useState, useSyncExternalStore, type ReactNode } from 'react';

import '../../style/canvas.css';
import { SessionContext, useServices, useSignal } from '../panel/context';
import { ActionButton, Notice } from '../panel/controls';
import { catchFocus } from '../panel/focus';
import { useLoaded } from '../panel/requests';
import type { WorkflowCheck } from '../wire';
import { CHECK_DELAY_MS, checkText, MOST_FAULTS, NOTHING_FOUND } from './check';
import { Drafting, useDrafted } from './drafting';
import { Editing } from './editing';
import { useEditor } from './editor';
import { pathOf } from './layout';
import type { Notebooks } from './notebooks';
import { isOver, useRun } from './run';
import { Watching } from './watching';

interface CanvasProps {
  context: DocumentRegistry.CodeContext;
  notebooks: Notebooks;
}

/** A file of the wrong shape fails somewhere in the drawing. The next text is tried afresh. */
class Drawable extends React.Component<{ text: string; otherwise: ReactNode; children: ReactNode }> {
  state = { text: this.props.text, failed: false };

  static getDerivedStateFromError() {
    return { failed: true };
  }

  static getDerivedStateFromProps({ text }: { text: string }, state: { text: string }) {
    return text === state.text ? null : { text, failed: false };
  }

  render() {
    return this.state.failed ? this.props.otherwise : this.props.children;
  }
}

export default function Canvas(props: CanvasProps) {
  const { app, trans, request, models, status } = useServices();
  const { path, model } = props.context;
  const text = useSyncExternalStore(
    changed => {
      model.sharedModel.changed.connect(changed);
      return () => model.sharedModel.changed.disconnect(changed);
    },
    () => model.toString()
  );
  const { value: check = NOTHING_FOUND } = useLoaded(path, () => checkText(request, path, text), {
    when: [text, models.view],
    delayMs: CHECK_DELAY_MS
  });
  useSignal(props.context.pathChanged);
  useSignal(props.notebooks.changed);
  useSignal(models.changed);
  useSignal(status.changed);
  useEffect(() => void models.refresh(), [models]);
  useEffect(() => void status.refresh(), [status]);
  const openText = () => app.commands.execute('docmanager:open', { path, factory: 'Editor' });
  const undrawable = (
    <div className="oa-welcome">
      <h3>{trans.__('This file cannot be drawn')}</h3>
      {check.faults.slice(0, MOST_FAULTS).map((fault, index) => (
        <Notice key={index} level="error">
          {fault.message} <span className="oa-quiet">{pathOf(fault)}</span>
        </Notice>
      ))}
      <ActionButton onClick={openText}>{trans.__('Edit as text')}</ActionButton>
    </div>
  );
  return (
    <Drawable text={text} otherwise={undrawable}>
      <Modes {...props} text={text} check={check} openText={openText} />
    </Drawable>
  );
}

function Modes(props: CanvasProps & { text: string; check: WorkflowCheck; openText: () => unknown }) {
  const { context, notebooks, text } = props;
  const editor = useEditor(context.model, text);
  const [drafted] = useDrafted(context.path);
  const [mode, setMode] = useState<'edit' | 'draft' | 'run' | null>(drafted && 'draft');
  const { session, chat } = notebooks.latestRun(context.path) ?? {};
  const run = useRun(session, chat);
  const underWay = !!run && !isOver(run);
  useEffect(() => setMode(mode => mode ?? (underWay ? 'run' : null)), [underWay]);
  const node = useRef<HTMLDivElement>(null);
  useEffect(() => catchFocus(node.current!), []);
  const edit = () => setMode('edit');
  const watches = mode === 'run' && !!run;

  const onKeyDown = ({ key, ctrlKey, metaKey, shiftKey, target }: React.KeyboardEvent) => {
    const isTyping = (target as Element).matches('textarea, input:not([type=checkbox])');
    if (!watches && mode !== 'draft' && !isTyping && (ctrlKey || metaKey) && key.toLowerCase() === 'z') {
      context.model.sharedModel[shiftKey ? 'redo' : 'undo']();
    }
  };
  return (
    <div className="oa-canvas-view" tabIndex={-1} ref={node} onKeyDown={onKeyDown}>
      {watches ? (
        <SessionContext.Provider value={session!}>
          <Watching key={run.id} run={run} workflow={editor.workflow} notebooks={notebooks} onEdit={edit} />
        </SessionContext.Provider>
      ) : mode === 'draft' ? (
        <Drafting path={context.path} editor={editor} onClose={edit} />
      ) : (
        <Editing {...props} editor={editor} hasRun={!!run} onMode={setMode} />
      )}
    </div>
  );
}
