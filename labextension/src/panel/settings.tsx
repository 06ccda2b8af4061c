/** The settings view: models, standing context, what is sent, standing rules and this month's usage. */

import { deleteIcon } from '@jupyterlab/ui-components';
import React, { useEffect, useRef, useState } from 'react';

import { ModelSettings } from '../models/settings';
import { StandingSettings } from '../standing/settings';
import type { RuleView, UsageTotal } from '../wire';
import { useServices, useTrans } from './context';
import { ActionButton, Failure, IconButton, Rows } from './controls';
import { Checkbox } from './fields';
import { spent, usageRows } from './format';
import { isEscape } from './keys';
import { useAttempt, useRoute } from './requests';

export function Settings({ onClose }: { onClose: () => void }) {
  const { trans, request, status } = useServices();
  const rules = useRoute<RuleView[]>('rules');
  const { value: usage, error: usageError } = useRoute<UsageTotal>('usage');
  const { error, run } = useAttempt();
  const remove = (rule: RuleView) =>
    void run(() => request('DELETE', `rules/${encodeURIComponent(rule.id)}`).then(rules.reload));
  const node = useRef<HTMLElement>(null);
  useEffect(() => void (node.current!.contains(document.activeElement) || node.current!.focus()), []);

  return (
    <section
      className="oa-settings"
      tabIndex={-1}
      ref={node}
      onKeyDown={event => isEscape(event) && onClose()}
    >
      <ModelSettings />
      <StandingSettings />
      <Failure error={error ?? rules.error ?? usageError} />
      <h3>{trans.__('What is sent')}</h3>
      <Checkbox
        label={trans.__('Send data rows and outputs')}
        value={status.current?.send_data}
        disabled={status.current?.send_data_locked ?? true}
        onChange={send_data => void run(() => status.prefer({ send_data }))}
      />
      <p className="oa-quiet">
        {trans.__(
          'When off, the model is not shown rows of your data or the outputs of your cells unasked. It still sees the outputs of the cells that it runs.'
        )}{' '}
        {status.current?.send_data_locked && trans.__('Your administrator has set this.')}
      </p>
      <DesktopNotifications />
      <h3>{trans.__('Standing rules')}</h3>
      {rules.value?.length === 0 && (
        <p className="oa-quiet">{trans.__('None yet. You can add one when the agent asks for approval.')}</p>
      )}
      <ul className="oa-list oa-mod-bare">
        {rules.value?.map(rule => (
          <li key={rule.id} className="oa-rule">
            <span>{rule.description}</span>
            <IconButton
              icon={deleteIcon}
              label={trans.__('Remove the rule: %1', rule.description)}
              onClick={() => remove(rule)}
            />
          </li>
        ))}
      </ul>
      <h3>{trans.__('This month')}</h3>
      {usage && <Rows rows={[...usageRows(trans, usage), [trans.__('In all'), spent(trans, usage)]]} />}
    </section>
  );
}

/** Browsers have them only on HTTPS and on this computer's own address. */
function DesktopNotifications() {
  const trans = useTrans();
  const [permission, setPermission] = useState(
    window.isSecureContext ? window.Notification?.permission : undefined
  );
  return (
    permission === 'default' && (
      <>
        <h3>{trans.__('Notifications')}</h3>
        <p className="oa-quiet">
          {trans.__('Hear that a turn has ended or needs an answer while you are in another window.')}
        </p>
        <ActionButton onClick={() => Notification.requestPermission().then(setPermission)}>
          {trans.__('Allow desktop notifications')}
        </ActionButton>
      </>
    )
  );
}
