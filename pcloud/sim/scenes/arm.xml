<!-- A SCARA arm with a parallel gripper. Its links stay above whatever is on the table, and its inverse
     kinematics are exact. With all joints at zero, the fingertips are closed at (0.9, 0, 0). -->
<mujoco model="arm">
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast" cone="elliptic" impratio="10"/>
  <default>
    <geom rgba="0.25 0.33 0.5 1" density="300" friction="0.3" solref="0.01 1" solimp="0.95 0.99 0.001"/>
    <default class="finger">
      <geom type="box" size="0.01 0.005 0.06" rgba="0.15 0.15 0.17 1" condim="4" friction="0.8 0.01"/>
      <joint type="slide" range="0 0.045" armature="0.2"/>
    </default>
  </default>
  <worldbody>
    <body name="base">
      <geom type="cylinder" fromto="0 0 0 0 0 0.47" size="0.028" rgba="0.55 0.57 0.6 1"/>
      <body name="upper_arm" pos="0 0 0.5" gravcomp="1">
        <joint name="shoulder" axis="0 0 1" armature="1"/>
        <geom type="capsule" fromto="0 0 0 0.45 0 0" size="0.028"/>
        <body name="forearm" pos="0.45 0 -0.05" gravcomp="1">
          <joint name="elbow" axis="0 0 1" armature="1"/>
          <geom type="capsule" fromto="0 0 0 0.45 0 0" size="0.024"/>
          <body name="quill" pos="0.45 0 -0.45" gravcomp="1">
            <joint name="lift" type="slide" axis="0 0 1" range="0 0.26" armature="0.2"/>
            <geom type="cylinder" fromto="0 0 0.15 0 0 0.49" size="0.011"/>
            <body name="palm" gravcomp="1">
              <joint name="wrist" axis="0 0 1" armature="0.05"/>
              <geom type="box" pos="0 0 0.135" size="0.016 0.055 0.015" rgba="0.3 0.32 0.36 1"/>
              <body name="finger_a" gravcomp="1">
                <joint name="finger_a" class="finger" axis="0 1 0"/>
                <geom class="finger" pos="0 0.005 0.06"/>
              </body>
              <body name="finger_b" gravcomp="1">
                <joint name="finger_b" class="finger" axis="0 -1 0"/>
                <geom class="finger" pos="0 -0.005 0.06"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <contact>
    <exclude body1="finger_a" body2="finger_b"/>
    <exclude body1="base" body2="upper_arm"/>
  </contact>
  <actuator>
    <position joint="shoulder" kp="12000" kv="240"/>
    <position joint="elbow" kp="10000" kv="200"/>
    <!-- A gripper that comes down on an object stalls, and does not shoot it out sideways. -->
    <position joint="lift" kp="3000" kv="60" forcerange="-5 20"/>
    <position joint="wrist" kp="500" kv="10"/>
    <position joint="finger_a" kp="2000" kv="40"/>
    <position joint="finger_b" kp="2000" kv="40"/>
  </actuator>
</mujoco>
