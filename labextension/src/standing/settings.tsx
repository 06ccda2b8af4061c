/** The settings' view of what stands around a chat: connectors, memory, instructions, Skills and specialists. */

import React, { useContext, useState } from 'react';

import { about } from '../api';
import { SessionContext, useTrans } from '../panel/context';
import { Failure, Fold, Notice } from '../panel/controls';
import { Filter } from '../panel/fields';
import { useRoute } from '../panel/requests';
import type { SkillView, StandingView } from '../wire';
import { Connectors } from './connectors';
import { Memory } from './memory';

const MOST_SHOWN = 30;

export function StandingSettings() {
  const trans = useTrans();
  const path = useContext(SessionContext)?.path;
  const { value: view, error, reload } = useRoute<StandingView>(path ? about(path, 'standing') : null);

  return (
    <>
      <Connectors suggestions={path && view ? view.suggestions : []} />
      <section className="oa-standing" aria-label={trans.__('Standing context')}>
        <h3>{trans.__('Standing context')}</h3>
        <Failure error={error} />
        {!path && <p className="oa-hint">{trans.__('Open a notebook to see its context.')}</p>}
        {path && view && (
          <>
            {view.problems.map(problem => (
              <Notice key={problem} level="warning">
                {problem}
              </Notice>
            ))}
            <Fold summary={trans.__('Instructions (%1)', view.instructions.length)}>
              <ul className="oa-list oa-mod-bare">
                {view.instructions.map(file => (
                  <li key={file}>{file}</li>
                ))}
              </ul>
              <p className="oa-hint">
                {trans.__('Write them in AGENTS.md, beside the notebook or above it in its repository.')}
              </p>
            </Fold>
            <Fold summary={trans.__('Memory')}>
              {view.memory.map(memory => (
                <Memory key={memory.scope} memory={memory} path={path} reload={reload} />
              ))}
            </Fold>
            <Fold summary={trans.__('Skills (%1)', view.skills.length)}>
              <Named items={view.skills} />
              <p className="oa-hint">
                {trans.__('Add one as .agents/skills/NAME/SKILL.md. Begin a message with /NAME to use it.')}
              </p>
            </Fold>
            <Fold summary={trans.__('Specialists (%1)', view.specialists.length)}>
              <Named items={view.specialists} />
              <p className="oa-hint">
                {trans.__(
                  'Child agents with their own instructions. Add one as .agents/specialists/NAME.md.'
                )}
              </p>
            </Fold>
          </>
        )}
      </section>
    </>
  );
}

function Named({ items }: { items: SkillView[] }) {
  const trans = useTrans();
  const [filter, setFilter] = useState('');
  const scopes = {
    'built-in': trans.__('built in'),
    personal: trans.__('personal'),
    workspace: trans.__('workspace')
  };
  const found = items.filter(item =>
    `${item.name} ${item.description}`.toLowerCase().includes(filter.toLowerCase())
  );
  return (
    <>
      {items.length > MOST_SHOWN && <Filter label={trans.__('Filter')} value={filter} onChange={setFilter} />}
      <ul className="oa-list oa-mod-bare">
        {found.slice(0, MOST_SHOWN).map(({ name, description, scope }) => (
          <li key={name}>
            {name} <span className="oa-quiet">· {scopes[scope]}</span>
            <span className="oa-hint">{description}</span>
          </li>
        ))}
        {found.length > MOST_SHOWN && <li>{trans.__('… and %1 more', found.length - MOST_SHOWN)}</li>}
      </ul>
    </>
  );
}
