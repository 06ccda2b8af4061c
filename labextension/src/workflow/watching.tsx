/** The canvas while it shows a run. */

import React, { useState } from 'react';

import { openFrame } from '../children/frame';
import { useServices, useSession, useTrans } from '../panel/context';
import { ActionButton, Failure } from '../panel/controls';
import { Text } from '../panel/fields';
import { spent } from '../panel/format';
import { Markdown } from '../panel/markdown';
import { recall, useKept } from '../storage';
import type { Explanation, RunQuestion, RunView } from '../wire';
import { Consult, useTyped } from './consulting';
import { MAIN, memberOf, own, type Workflow } from './document';
import { Graph } from './graph';
import type { Notebooks } from './notebooks';
import { isOver, Reconfigurations, routeOf, RunBar } from './run';
import { Screen } from './screen';
import { Delivery, History } from './worktree';

interface Props {
  run: RunView;
  /** As the file has it now. */
  workflow: Workflow;
  notebooks: Notebooks;
  onEdit: () => void;
}

export function Watching({ run, workflow, notebooks, onEdit }: Props) {
  const services = useServices();
  const session = useSession();
  const { trans } = services;
  const [view, setView] = useState<'ask' | 'history' | null>(null);
  const ran = run.workflow as unknown as Workflow;
  const route = (action: string) => routeOf(session, run.id, action);
  const toggling = (other: typeof view) => ({
    pressed: view === other,
    onClick: () => setView(view === other ? null : other)
  });
  const openAgent = (name: string) => {
    const id = own(run.frames, name);
    if (name === MAIN) {
      services.app.shell.activateById(session.views[0].id);
    } else if (id) {
      session.choose(run.id);
      openFrame(services, session, {
        id,
        name,
        task: memberOf(ran, name)?.description || trans.__('Worker')
      });
    }
  };
  const bar = (
    <>
      <RunBar run={run} />
      <ActionButton {...toggling('ask')}>{trans.__('Ask…')}</ActionButton>
      {run.git && <ActionButton {...toggling('history')}>{trans.__('History')}</ActionButton>}
      <ActionButton onClick={() => notebooks.show(session, run.id)}>{trans.__('Chat')}</ActionButton>
      <ActionButton onClick={onEdit}>{trans.__('Edit')}</ActionButton>
    </>
  );
  const notices = (
    <>
      <Failure error={session.error} />
      {run.git && isOver(run) && !run.git.delivery?.done && (
        <Delivery run={run} git={run.git} route={route} />
      )}
    </>
  );
  const side = (view || run.reconfigurations.length > 0) && (
    <aside className="oa-canvas-side">
      {view === 'ask' && <AskForm run={run} />}
      {view === 'history' && run.git && <History run={run} git={run.git} route={route} />}
      <Reconfigurations run={run} />
    </aside>
  );
  return (
    <Screen bar={bar} notices={notices} side={side}>
      <Graph workflow={ran} saved={workflow.orchestration.canvas?.nodes} watching={{ run, openAgent }} />
    </Screen>
  );
}

function AskForm({ run }: { run: RunView }) {
  const trans = useTrans();
  const session = useSession();
  const key = `${session.path}#${run.id}`;
  const [question, setQuestion] = useTyped(key);
  const [answers, setAnswers] = useKept<Explanation[]>(key);
  const told = answers ?? [];
  const hear = (answer: Explanation) => {
    setAnswers([...told, answer]);
    if (recall(key).text === answer.question) {
      setQuestion('');
    }
  };
  const earlier = told.map(({ question, answer }) => ({ question, answer }));
  return (
    <>
      <h3>{trans.__('Ask about this run')}</h3>
      <p className="oa-quiet">
        {trans.__(
          'A model answers from the run’s record. It can change nothing, and the team does not hear it.'
        )}
      </p>
      <div role="log">
        {told.map((each, index) => (
          <div key={index} className="oa-explanation">
            <div className="oa-prompt">{each.question}</div>
            <Markdown text={each.answer} />
            <p className="oa-quiet">{`${each.model} · ${spent(trans, each.usage)}`}</p>
          </div>
        ))}
      </div>
      <Text
        label={trans.__('Question')}
        rows={3}
        autoFocus
        placeholder={trans.__('What has been found so far, and what shows it?')}
        value={question}
        onChange={setQuestion}
      />
      <Consult
        label={trans.__('Ask')}
        look="primary"
        route={routeOf(session, run.id, 'ask')}
        body={question.trim() ? ({ question, earlier } satisfies RunQuestion) : null}
        onAnswer={hear}
      />
    </>
  );
}
