/** The side form for one agent. */

import { showErrorMessage } from '@jupyterlab/apputils';
import { closeIcon } from '@jupyterlab/ui-components';
import React, { useRef, useState } from 'react';

import { useServices, useTrans } from '../panel/context';
import { ActionButton, Fold, IconButton } from '../panel/controls';
import { Checkbox, Choice, Lines, Name, Text } from '../panel/fields';
import type { HarnessView } from '../wire';
import * as edits from './document';
import { FINISH, MAIN, own, type Settings } from './document';
import type { Editor } from './editor';
import { ChoiceFields } from './forms';
import { linkKey, linksOf, nodeKey, type Subject } from './layout';

interface Props {
  editor: Editor;
  name: string;
  open: (subject: Subject) => void;
}

export function AgentForm({ editor, name, open, harnesses }: Props & { harnesses: HarnessView[] }) {
  const { trans, models } = useServices();
  const { workflow, edit } = editor;
  const settings = own(workflow.agents, name) ?? {};
  const member = edits.memberOf(workflow, name);
  const outside = harnesses.find(harness => harness.name === settings.harness);
  const profiles = models.view?.profiles.map(profile => profile.settings.name) ?? [];
  const setting = <Key extends keyof Settings>(key: Key) => ({
    value: settings[key],
    onChange: (value: Settings[Key]) =>
      edit(next => edits.configure(next, name, { [key]: value === '' ? undefined : value }))
  });
  const describe = (change: { template?: string; description?: string }) =>
    edit(next => {
      const known = edits.memberOf(next, name);
      return void (known
        ? Object.assign(known, change)
        : next.orchestration.agents.unshift({ name, ...change }));
    });
  const rename = (next: string) =>
    edits.isFreeName(workflow, next)
      ? edit(changed => (edits.replaceAgent(changed, name, next), nodeKey(next)))
      : void showErrorMessage(
          trans.__('The agent was not renamed'),
          trans.__(
            '“%1” is taken, reserved, or not made of up to 64 letters, digits, spaces and dashes.',
            next
          )
        );
  return (
    <>
      <h3>{name === MAIN ? trans.__('Main') : trans.__('Worker')}</h3>
      {name !== MAIN && <Name label={trans.__('Name')} value={name} onChange={rename} />}
      <Text
        label={trans.__('Description')}
        value={member?.description}
        onChange={description => describe({ description })}
      />
      {name !== MAIN && (
        <Choice
          label={trans.__('Role')}
          options={edits.TEMPLATES}
          value={member?.template ?? 'general'}
          onChange={template => describe({ template })}
        />
      )}
      <Text
        label={trans.__('Instructions')}
        rows={7}
        placeholder={trans.__('Those of its role')}
        {...setting('instructions')}
      />
      {name !== MAIN && (
        <>
          <Routes editor={editor} name={name} open={open} />
          <Checkbox
            label={trans.__('Keeps its conversation between tasks')}
            {...setting('sessionPersistence')}
          />
          <Checkbox label={trans.__('Can run long jobs, and wait for them')} {...setting('experimentMcp')} />
        </>
      )}
      <Fold summary={trans.__('Model, permission and Skills')}>
        <Choice
          label={trans.__('Harness')}
          hint={outside && (outside.problem || trans.__('It uses its own sign-in, models and tools.'))}
          options={[
            ['', trans.__('Built in')],
            ...harnesses.map(({ name, title, problem }): [string, string] => [
              name,
              problem ? trans.__('%1 (not installed)', title) : title
            ])
          ]}
          {...setting('harness')}
        />
        {(!outside || settings.gatewayId) && (
          <Choice
            label={trans.__('Model profile')}
            options={[['', trans.__("The run's")], ...profiles]}
            {...setting('gatewayId')}
          />
        )}
        <Text
          label={trans.__('Model')}
          placeholder={outside ? trans.__("The harness's") : trans.__("The profile's")}
          {...setting('model')}
        />
        <Text label={trans.__('Reasoning option')} {...setting('gatewayReasoningOption')} />
        <Choice
          label={trans.__('Permission')}
          options={[
            ['', trans.__("The run's")],
            ['workspace', trans.__('At most Auto')],
            ['compute', trans.__('At most Auto, and may read outside')],
            ['yolo', trans.__('No cap')]
          ]}
          {...setting('permission')}
        />
        <Lines
          label={trans.__('Skills')}
          hint={trans.__('One a line: a folder beside this file, or project:NAME.')}
          {...setting('skills')}
        />
        <Lines label={trans.__('Skills on demand')} {...setting('autoSkills')} />
        <Lines
          label={trans.__('Connectors')}
          hint={trans.__('One a line, by its name in your settings.')}
          value={settings.mcpServers?.map(server => server.name)}
          onChange={names =>
            setting('mcpServers').onChange(
              names.map(name => settings.mcpServers?.find(server => server.name === name) ?? { name })
            )
          }
        />
        <Checkbox label={trans.__('Web search')} {...setting('webSearch')} />
      </Fold>
      {name !== MAIN && (
        <ActionButton onClick={editor.deleteSelected}>{trans.__('Delete agent')}</ActionButton>
      )}
    </>
  );
}

function Routes({ editor, name, open }: Props) {
  const trans = useTrans();
  const { workflow, edit } = editor;
  const [chosen, setChosen] = useState('');
  const node = useRef<HTMLDivElement>(null);
  const links = linksOf(workflow).filter(link => link.source === name && link.kind !== 'exit');
  const routes = edits.routesOf(workflow, name);
  const free = [...edits.namesOf(workflow), FINISH].filter(to => edits.mayConnect(workflow, name, to));
  const target = free.includes(chosen) ? chosen : '';
  /** The button that was pressed goes, or has no more use. */
  const keepFocus = () => node.current!.querySelector('select')!.focus();
  return (
    <div ref={node}>
      {routes.length > 0 && <h4 className="oa-label">{trans.__('Goes on to')}</h4>}
      {routes.map(({ target }, index) => {
        const link = links.find(link => link.target === target);
        return (
          <div key={index} className="oa-route">
            {link ? (
              <button
                type="button"
                className="oa-file-link"
                title={trans.__('Edit this edge')}
                onClick={() => open(linkKey(link))}
              >
                {link.loop ? trans.__('%1 (Loop %2)', target, link.loop.id) : target}
              </button>
            ) : (
              target
            )}
            <IconButton
              icon={closeIcon}
              label={trans.__('Remove the edge to %1', target)}
              onClick={() => (keepFocus(), edit(next => edits.disconnect(next, name, target)))}
            />
          </div>
        );
      })}
      {/* With a button, since each arrow key on a closed list is a choice. */}
      <Choice
        label={trans.__('Connect to')}
        options={['', ...free]}
        value={target}
        onChange={setChosen}
        beside={
          <ActionButton
            disabled={!target}
            onClick={() => (keepFocus(), setChosen(''), editor.connect(name, target))}
          >
            {trans.__('Connect')}
          </ActionButton>
        }
      />
      {routes.length > 1 && <ChoiceFields editor={editor} name={name} />}
    </div>
  );
}
