/** The list of connectors, where they are added, tested, picked for web search and removed. */

import React, { useState } from 'react';

import { Outcome } from '../models/outcome';
import { useServices } from '../panel/context';
import { ActionButton, agrees, Failure, Notice, useFormClosed } from '../panel/controls';
import { Checkbox, Choice } from '../panel/fields';
import { useAttempt, useRoute } from '../panel/requests';
import { useKept } from '../storage';
import type { ConnectorForm, ConnectorsView, ConnectorTool, ConnectorView, Trial } from '../wire';
import { ConnectorEditor } from './form';

const MOST_NAMED = 8;

/** A request that answers with the whole list. */
type Change = (method: string, route: string, body?: unknown) => Promise<void>;

export function Connectors({ suggestions }: { suggestions: ConnectorForm[] }) {
  const { trans, request } = useServices();
  const { value: view, error, set } = useRoute<ConnectorsView>('connectors');
  const [draft, setDraft] = useKept<Partial<ConnectorForm>>('connector', ['target', 'variables']);
  const closed = useFormClosed(!!draft);
  const change: Change = (...given) => request<ConnectorsView>(...given).then(set);
  const add = (form: ConnectorForm) => change('POST', 'connectors', form);
  const isNew = (form: ConnectorForm) => !view?.connectors.some(({ name }) => name === form.name);

  return (
    <section className="oa-standing" aria-label={trans.__('Connectors')}>
      <h3>{trans.__('Connectors')}</h3>
      <Failure error={error} />
      {view?.problems.map(problem => (
        <Notice key={problem} level="warning">
          {problem}
        </Notice>
      ))}
      {view?.install && (draft || view.connectors.length > 0) && (
        <Notice level="warning">
          {trans.__('Connectors need the MCP library. Where Jupyter is installed, run:')}
          <pre className="oa-code">{view.install}</pre>
        </Notice>
      )}
      {view?.connectors.length === 0 && !draft && (
        <p className="oa-hint">
          {trans.__('MCP servers give the agent more tools, such as a database or a web search.')}
        </p>
      )}
      <ul className="oa-list oa-mod-bare">
        {view?.connectors.map(connector => (
          <Row key={connector.name} connector={connector} view={view} change={change} />
        ))}
        {view?.locked === false &&
          !draft &&
          suggestions.filter(isNew).map(form => (
            <li key={form.name} className="oa-box oa-mod-suggested">
              <strong>{form.name}</strong>
              <span className="oa-hint">{trans.__('This workspace suggests it. It is not in use.')}</span>
              <div className="oa-actions oa-mod-closing" role="group" aria-label={form.name}>
                <ActionButton onClick={() => setDraft(form)}>{trans.__('Review')}</ActionButton>
              </div>
            </li>
          ))}
      </ul>
      {view?.locked ? (
        <p className="oa-hint">{trans.__('Your administrator manages this list.')}</p>
      ) : draft ? (
        <ConnectorEditor typed={draft} onChange={setDraft} onAdd={add} />
      ) : (
        view && (
          <ActionButton autoFocus={closed} onClick={() => setDraft({})}>
            {trans.__('Add a connector')}
          </ActionButton>
        )
      )}
    </section>
  );
}

function Row({
  connector,
  view,
  change
}: {
  connector: ConnectorView;
  view: ConnectorsView;
  change: Change;
}) {
  const { trans, request } = useServices();
  const { name, target, description, trusted, supplied } = connector;
  const route = `connectors/${encodeURIComponent(name)}`;
  const [tools, setTools] = useState<ConnectorTool[]>([]);
  const attempt = useAttempt<Trial | void>();
  const searchTool = view.search?.connector === name ? view.search.tool : '';
  const searchers = new Set([
    searchTool,
    ...tools.filter(tool => tool.query_argument).map(tool => tool.name)
  ]);
  searchers.delete('');
  const test = () =>
    attempt.run(async onProgress => {
      onProgress(trans.__('Connecting…'));
      const found = await request<ConnectorTool[]>('POST', `${route}/test`, {});
      setTools(found);
      const names = found
        .slice(0, MOST_NAMED + 1)
        .map((tool, index) => (index < MOST_NAMED ? tool.name : '…'));
      const message = trans._n('It has %1 tool: %2', 'It has %1 tools: %2', found.length, names.join(', '));
      return { ok: true, message, traits: null };
    });
  const searchWith = (tool: string) => {
    const argument = tools.find(each => each.name === tool)?.query_argument;
    void attempt.run(() =>
      tool ? change('PUT', 'web-search', { connector: name, tool, argument }) : change('DELETE', 'web-search')
    );
  };
  const remove = async () => {
    const body = trans.__('%1 will be stopped, and its settings and keys deleted.', name);
    if (await agrees(trans.__('Remove this connector?'), body, trans.__('Remove'))) {
      await attempt.run(() => change('DELETE', route));
    }
  };
  return (
    <li className="oa-box">
      <strong>{name}</strong>{' '}
      {supplied && <span className="oa-quiet">{trans.__('from your administrator')}</span>}
      {description && <div>{description}</div>}
      <span className="oa-hint">{target}</span>
      <Checkbox
        label={trans.__('In Auto, call without asking')}
        value={trusted}
        disabled={supplied}
        onChange={trusted => void attempt.run(() => change('PUT', route, { trusted }))}
      />
      {searchers.size > 0 && (
        <Choice
          label={trans.__('Search the web with')}
          options={[['', trans.__('None of its tools')], ...searchers]}
          value={searchTool}
          onChange={searchWith}
        />
      )}
      <Outcome attempt={attempt} />
      <div className="oa-actions oa-mod-closing" role="group" aria-label={name}>
        <ActionButton onClick={test}>{trans.__('Test')}</ActionButton>
        {!supplied && <ActionButton onClick={remove}>{trans.__('Remove')}</ActionButton>}
      </div>
    </li>
  );
}
